"""Run the end-to-end tests that need a real YARN. Arguments go to the test program."""

from interop import on_hadoop

if __name__ == "__main__":
    on_hadoop.run([*on_hadoop.YARN, "scripts/with-s3"], ["yarn::", "--skip", "yarn::kerberos::"])
