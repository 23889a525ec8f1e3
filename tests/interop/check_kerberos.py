"""Run jobs on a secured HDFS and YARN, each with a standby. Arguments go to the test program."""

from interop import on_hadoop

TESTS = [
    "yarn::kerberos::",
    "yarn::jobs::python_streaming",
    "yarn::faults::a_killed_master",
    "yarn::faults::a_restart_or_failover",
]

if __name__ == "__main__":
    on_hadoop.run(["--kerberos", "--ha", *on_hadoop.YARN], TESTS)
