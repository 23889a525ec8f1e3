//! Jobs from their submission to their end.

use std::collections::BTreeSet;
use std::fs;

use super::harness::{Application, NODES, Yarn, command_line, get, rest};
use crate::harness::{Process, TEST_JOBS, wait_until};
use crate::stores::hdfs::hadoop;

/// Holds the maps until the cluster is full, and so both NodeManagers have some.
fn spread(yarn: &Yarn, start: impl FnOnce() -> Process) -> Application {
    yarn.gates().hold("m");
    let mut client = start();
    wait_until("three maps to run", || yarn.gates().attempts().len() == 3);
    let nodes: BTreeSet<_> =
        yarn.gates().attempts().iter().map(|it| yarn.place_of(it).node).collect();
    assert_eq!(Vec::from_iter(nodes), NODES);
    yarn.gates().release("m");
    let run = client.wait().succeeded();
    assert_eq!(run.counter("Map input records"), 40_000);
    let application = Application::of(&run.job_id());
    assert_eq!(application.report()["finalStatus"], "SUCCEEDED", "as soon as the client ends");
    yarn.assert_ended(&application, "SUCCEEDED");
    application
}

#[test]
#[ignore = "scripts/interop runs it"]
fn a_rust_bundle_writes_the_same_bytes_as_embedded() {
    let yarn = Yarn::new();
    let (sandbox, there) = (&yarn.sandbox, &yarn.there);
    sandbox.write("job/millrun.toml", "name = 'indexer'\nprogram = 'jobs'\n");
    sandbox.shell(&format!(
        "strip -o job/jobs {}; $MILLRUN bundle job -o job.zip",
        TEST_JOBS.display()
    ));
    let splits = "-D mapreduce.input.fileinputformat.split.maxsize=400000";
    let job = format!("submit job.zip {} {splits} index {there}/in {there}", yarn.shape());
    let on_yarn = "-D mapreduce.framework.name=yarn -D mapreduce.job.priority=HIGH \
                   -D mapreduce.job.queuename=other -D mapreduce.map.cpu.vcores=2";
    let report = spread(&yarn, || sandbox.start(&format!("{job}/out {on_yarn}"))).report();
    let shown = ["name", "queue", "priority", "applicationType"].map(|it| report[it].to_string());
    assert_eq!(shown.join(" "), r#""indexer" "root.other" 4 "MILLRUN""#);

    sandbox.run(&format!("{job}/embedded")).succeeded();
    ["out", "embedded"].iter().for_each(|name| yarn.fetch(name));
    sandbox.assert_same_bytes("out", "embedded");
}

#[test]
#[ignore = "scripts/interop runs it"]
fn python_streaming_writes_the_same_bytes_as_embedded_and_leaves_its_logs_with_yarn() {
    let yarn = Yarn::new();
    let application = spread(&yarn, || yarn.start_words("--jobtracker yarn", "out"));
    yarn.assert_words_are_right();

    let logs = application.logs();
    let log = logs.iter().find(|it| it.to_string_lossy().ends_with("_r_000001_0.log")).unwrap();
    assert_eq!(fs::read_to_string(log).unwrap(), "r1 is at the gate\n");
    // The application has gone, and its history answers.
    let job = application.0.replace("application_", "job_");
    assert_eq!(yarn.status(&job)["job"]["state"], "succeeded");
    assert!(yarn.job(&format!("logs {job}")).succeeded().stdout.contains("r1 is at the gate"));
    assert!(yarn.job("list").succeeded().stdout.contains(&job));
}

#[test]
#[ignore = "scripts/interop runs it"]
fn a_small_job_runs_in_its_master_even_with_files_of_the_client() {
    let yarn = Yarn::new();
    yarn.sandbox.write("tiny", "to be or\nnot to be\n");
    let run = yarn
        .sandbox
        .run("example wordcount -jt yarn -fs file:/// tiny out --report page")
        .succeeded();
    assert!(fs::read_to_string(yarn.sandbox.path("page")).unwrap().contains(&run.job_id()));
    assert_eq!(yarn.sandbox.text("out"), "be\t2\nnot\t1\nor\t1\nto\t2\n");
    let application = Application::of(&run.job_id());
    yarn.assert_ended(&application, "SUCCEEDED");
    let containers: BTreeSet<_> =
        application.logs().iter().map(|it| it.parent().unwrap().to_owned()).collect();
    assert_eq!(containers.len(), 1);
}

#[test]
#[ignore = "scripts/interop runs it"]
fn a_small_job_that_takes_long_gets_containers_and_gives_them_back() {
    let yarn = Yarn::new();
    ["m", "r0"].iter().for_each(|tasks| yarn.gates().hold(tasks));
    let options = "-jt yarn -D mapreduce.job.ubertask.enable=true -D mapreduce.map.memory.mb=1024 \
                   -D mapreduce.job.reduces=0";
    let mut client = yarn.start_words(options, "out");
    let application = Application::of(&client.job_id());
    wait_until("all maps to run", || yarn.gates().attempts().len() == 4);
    assert_eq!(application.report()["runningContainers"], 4, "the master and three more");

    let is_in_master = |it: &String| yarn.place_of(it).container == application.masters()[0];
    let in_master = yarn.gates().attempts().into_iter().find(is_in_master).unwrap();
    yarn.gates().hold(&in_master);
    yarn.gates().release("m");
    wait_until("the idle containers to go", || application.report()["runningContainers"] == 1);
    wait_until("progress to show", || application.report()["progress"].as_f64() >= Some(75.0));
    yarn.gates().release(&in_master);
    client.wait().succeeded();
    yarn.assert_ended(&application, "SUCCEEDED");
}

#[test]
#[ignore = "scripts/interop runs it"]
fn containers_are_started_where_the_blocks_are() {
    let yarn = Yarn::new();
    let there = &yarn.there;
    for (node, number) in NODES.repeat(2).into_iter().zip(0..) {
        let file = format!("{there}/text{number}");
        hadoop::order(&format!("put-on {node} {} {file}", yarn.sandbox.path("in/0").display()));
        assert_eq!(hadoop::blocks(&file)[0].1, [node]);
        let run = yarn.sandbox.run(&format!(
            "example wordcount -jt yarn -D mapreduce.job.ubertask.enable=false {file} {there}/out{number}"
        ));
        let run = run.succeeded();
        assert_eq!(run.counter("Data-local map tasks"), 1, "{}", run.stderr);
        yarn.assert_ended(&Application::of(&run.job_id()), "SUCCEEDED");
    }
}

#[test]
#[ignore = "scripts/interop runs it"]
fn a_pipeline_is_one_application() {
    let yarn = Yarn::new();
    let count = || rest("metrics")["clusterMetrics"]["appsSubmitted"].as_u64().unwrap();
    let (before, job) = (count(), format!("example grep {0}/in {0}", yarn.there));
    let run = yarn.sandbox.run(&format!("{job}/out w1. -jt yarn")).succeeded();
    assert_eq!((run.stderr.matches("Running job:").count(), count()), (2, before + 1));
    yarn.assert_ended(&Application::of(&run.job_id()), "SUCCEEDED");
    yarn.sandbox.run(&format!("{job}/embedded w1.")).succeeded();
    ["out", "embedded"].iter().for_each(|name| yarn.fetch(name));
    yarn.sandbox.assert_same_bytes("out", "embedded");
}

#[test]
#[ignore = "scripts/interop runs it"]
fn containers_reach_s3_with_the_keys_of_the_client() {
    let yarn = Yarn::new();
    yarn.sandbox.shell("$MILLRUN fs -put in s3://test/yarn-in");
    let line = "example wordcount -jt yarn -D mapreduce.job.ubertask.enable=false";
    let run = yarn.sandbox.run(&format!("{line} s3://test/yarn-in s3://test/yarn-out")).succeeded();
    yarn.assert_ended(&Application::of(&run.job_id()), "SUCCEEDED");
    yarn.sandbox.shell(
        "$MILLRUN fs -get s3://test/yarn-out out; $MILLRUN example wordcount -fs file:/// in here",
    );
    yarn.sandbox.shell("cat out/part-* > a; cat here/part-* > b; test -s a; cmp a b");
}

#[test]
#[ignore = "scripts/interop runs it"]
fn a_job_goes_on_without_its_client() {
    let yarn = Yarn::new();
    let run = yarn.start_words("-jt yarn --detach", "out").wait().succeeded();
    yarn.job(&format!("wait {}", run.stdout)).succeeded();
    yarn.assert_ended(&Application::of(run.stdout.trim()), "SUCCEEDED");
    yarn.assert_words_are_right();
}

#[test]
#[ignore = "scripts/interop runs it"]
fn the_secret_is_only_in_a_private_file_and_the_tracking_url_shows_the_job() {
    let yarn = Yarn::new();
    let (mut client, application) = yarn.almost_done("");
    let home = "/tmp/hadoop-yarn/staging/*/.millrun";
    assert!(hadoop::fs(&format!("-ls -d {home}")).starts_with("drwx------"));
    let secret = hadoop::fs(&format!("-cat {home}/{}/secret", application.0)).replace('"', "");
    assert_eq!(secret.len(), 64);

    let report = application.report();
    let page = get(report["trackingUrl"].as_str().unwrap()).unwrap();
    assert!(page.contains(&client.job_id()), "{page}");
    let said = client.stderr();
    let link = said.split_whitespace().find(|word| word.contains("token=")).unwrap();
    let (locked, token) = link.split_once("&token=").unwrap();
    assert!(get(link).unwrap().contains("Map input records") && get(locked).is_none());
    assert!(!page.contains("Map input records") && !report.to_string().contains(token));
    let mut public = vec![report.to_string(), page, client.stderr()];
    for container in [&application.masters()[0], &yarn.place_of("r1.0").container] {
        let pid = application.daemon_in(container);
        public.extend([
            command_line(pid),
            fs::read_to_string(format!("/proc/{pid}/environ")).unwrap(),
        ]);
    }
    public.extend(application.logs().iter().map(|log| fs::read_to_string(log).unwrap()));
    assert!(public.iter().all(|text| !text.contains(&secret)));
    yarn.gates().release("r1");
    client.wait().succeeded();
    yarn.assert_ended(&application, "SUCCEEDED");
}
