"""Run the end-to-end tests that need a real HDFS. Arguments go to the test program."""

from interop import on_hadoop

if __name__ == "__main__":
    on_hadoop.run(["--ha"], ["stores::hdfs::"])
