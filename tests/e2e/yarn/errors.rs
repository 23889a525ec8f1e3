//! What users are told when YARN cannot run their job.

use super::harness::{Application, Yarn};
use crate::harness::{Process, Sandbox};
use crate::stores::hdfs::hadoop;

#[test]
#[ignore = "scripts/interop runs it"]
fn a_failing_task_shows_its_last_words_and_fails_the_application() {
    let yarn = Yarn::new();
    let line =
        format!("streaming -jt yarn {} -input {1}/in -output {1}/out", yarn.shape(), yarn.there);
    let mapper = ["-mapper", "sh -c 'echo no such column >&2; exit 3'"];
    let run = Process::start(yarn.sandbox.millrun(&line).args(mapper)).wait();
    let run = run.failed_saying(&["no such column", "/in/", "exit code 3"]);
    yarn.assert_ended(&Application::of(&run.job_id()), "FAILED");
    assert!(!yarn.has("out"));
}

#[test]
#[ignore = "scripts/interop runs it"]
fn a_task_that_outgrows_every_container_fails_its_job() {
    let yarn = Yarn::new();
    yarn.sandbox.write("hoard.py", "import time\nhoard = bytes(4 << 30)\ntime.sleep(600)\n");
    let line = format!(
        "streaming -jt yarn -D mapreduce.job.ubertask.enable=false -input {0}/in -output {0}/out \
         -file hoard.py",
        yarn.there
    );
    let run =
        Process::start(yarn.sandbox.millrun(&line).args(["-mapper", "python3 hoard.py"])).wait();
    let run = run.failed_saying(&["virtual memory", "help: raise mapreduce.map.memory.mb"]);
    yarn.assert_ended(&Application::of(&run.job_id()), "FAILED");
}

#[test]
#[ignore = "scripts/interop runs it"]
fn what_the_cluster_cannot_give_is_refused_at_once() {
    let yarn = Yarn::new();
    let cases = [
        ("mapreduce.job.queuename=nowhere", "nowhere", "help: set mapreduce.job.queuename"),
        ("mapreduce.reduce.memory.mb=99999", "99999 MB", "mapreduce.reduce.memory.mb"),
        ("mapreduce.map.cpu.vcores=999", "999 cores", "help: lower mapreduce.map.cpu.vcores"),
        ("yarn.app.mapreduce.am.resource.mb=99999", "ApplicationMaster", "help: lower yarn.app"),
    ];
    for (setting, cause, help) in cases {
        yarn.start_words(&format!("-jt yarn -D {setting} --report page"), "out")
            .wait()
            .failed_saying(&[cause, help]);
    }
    yarn.start_words("-jt yarn", "in").wait().failed_saying(&["already exists"]);
    yarn.job("status job_1_0001").failed_saying(&["no record of application_1_0001", "help:"]);
    let listed = hadoop::fs(&format!("-ls -C /tmp/hadoop-yarn/staging/*/.millrun {}", yarn.there));
    assert!(!listed.contains("application_") && !listed.contains(".millrun-"), "{listed}");
}

#[test]
#[ignore = "scripts/interop runs it"]
fn a_staging_directory_of_another_user_is_refused() {
    let yarn = Yarn::new();
    let options = format!("-jt yarn -D yarn.app.mapreduce.am.staging-dir={}", yarn.there);
    let user = hadoop::fs(&format!("-stat %u {}", yarn.there));
    let home = format!("{}/{}/.millrun", yarn.there, user.trim());
    for line in ["-mkdir -p", "-chmod 777", "-chown stranger"] {
        hadoop::fs(&format!("{line} {home}"));
    }
    yarn.start_words(&options, "out").wait().failed_saying(&["belongs to stranger", "help:"]);
}

#[test]
fn a_resource_manager_that_is_not_configured_or_not_there_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n");
    let job = "example wordcount in out --jobtracker yarn";
    sandbox
        .run(job)
        .failed_saying(&["no ResourceManager is configured", "help: set HADOOP_CONF_DIR"]);

    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let job = format!(
        "{job} -D yarn.resourcemanager.address={address} -D yarn.resourcemanager.connect.max-wait.ms=0"
    );
    sandbox.run(&job).failed_saying(&["staged on HDFS", "help:"]);
    let run =
        sandbox.run(&format!("{job} -D yarn.app.mapreduce.am.staging-dir=hdfs://{address}/s"));
    run.failed_saying(&[&format!("cannot reach the ResourceManager at {address}"), "help:"]);
    sandbox.assert_clean();
}
