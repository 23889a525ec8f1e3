//! Queues and memory on real daemons. The simulator has the stories about shares.

use rustix::process::Signal;

use super::{JOB, column, detach, wait_for_reason, with_input};
use crate::harness::{Cluster, Gates, wait_until};

#[test]
fn a_short_job_passes_a_long_one_in_another_queue() {
    let sandbox = with_input();
    let (cluster, gates) = (Cluster::start(&sandbox, &["ash"]), Gates::new(&sandbox));
    cluster.configure("[queues.batch]\n[queues.quick]\nweight = 2").succeeded();
    gates.hold("m");
    let long = detach(&cluster, &format!("{JOB} long -D mapreduce.job.queuename=batch"));
    gates.started("m0.0");
    let short = "-D mapred.fairscheduler.pool=quick -D mapred.map.tasks=1 -D mapred.reduce.tasks=0";
    let short =
        detach(&cluster, &format!("streaming {short} -input in/0 -output short -mapper cat"));
    wait_for_reason(&cluster, &short, "other jobs hold every slot");
    let queues = cluster.json("queue");
    assert_eq!(column(&queues, "name"), ["batch", "default", "quick"]);
    assert_eq!((&queues[0]["busy_slots"], &queues[2]["waiting_jobs"]), (&1.into(), &1.into()));
    assert_eq!(column(&cluster.json("queue info batch")["jobs"], "id"), [&long]);
    assert_eq!(column(&cluster.json("job list --queue quick"), "id"), [&short]);

    gates.order("m0", "print done");
    cluster.run(&format!("job wait {short}")).succeeded();
    assert_eq!(cluster.json(&format!("job status {long}"))["job"]["maps"]["done"], 1);
}

#[test]
fn a_job_that_cannot_be_placed_says_why_and_runs_when_it_can() {
    let sandbox = with_input();
    let mut cluster = Cluster::start(&sandbox, &["ash --memory-mb 1000"]);
    let mut client = cluster.start_client("example sort in out -D mapreduce.map.memory.mb=2000");
    client.wait_to_say("its maps need 2000 MB of memory, and the largest tracker has 1000 MB");
    cluster.add_tracker("birch --memory-mb 2000");
    let job = client.wait().succeeded().job_id();
    let maps = cluster.json(&format!("job attempts {job} map"));
    assert_eq!(column(&maps, "tracker"), ["birch"]);
}

#[test]
fn an_embedded_job_runs_whatever_queue_and_memory_it_names() {
    let options = "-D mapreduce.job.queuename=prod -D mapreduce.map.memory.mb=2000000000";
    with_input().run(&format!("example sort in out {options}")).succeeded();
}

#[test]
fn a_reload_lifts_a_limit_and_a_bad_file_changes_nothing() {
    let sandbox = with_input();
    let cluster = Cluster::start(&sandbox, &["ash"]);
    cluster.configure("[queues.default]\nmax_running_jobs = 0").succeeded();
    let job = detach(&cluster, "example sort in out");
    wait_for_reason(&cluster, &job, "queue default is at its limit of 0 running jobs");
    cluster.configure("[queues.default]\nwieght = 2").failed_saying(&["did you mean \"weight\""]);
    assert_eq!(cluster.json("queue")[0]["rules"]["max_running_jobs"], 0);
    sandbox.write("master.toml", "");
    cluster.jobtracker.signal(Signal::HUP);
    wait_until("the job's output", || sandbox.path("out/_SUCCESS").exists());
}

#[test]
fn queues_come_from_hadoops_capacity_scheduler_file() {
    let sandbox = with_input();
    let properties = [
        ("yarn.scheduler.capacity.root.queues", "prod, dev"),
        ("yarn.scheduler.capacity.root.prod.capacity", "60"),
        ("yarn.scheduler.capacity.root.prod.queues", "etl,ads"),
        ("yarn.scheduler.capacity.root.prod.etl.capacity", "75"),
        ("yarn.scheduler.capacity.root.prod.etl.user-limit-factor", "2"),
        ("yarn.scheduler.capacity.root.prod.ads.capacity", "25"),
        ("yarn.scheduler.capacity.root.dev.capacity", "30"),
        ("yarn.scheduler.capacity.root.dev.maximum-capacity", "50"),
        ("mapred.capacity-scheduler.queue.old.capacity", "10"),
        ("mapred.capacity-scheduler.queue.old.maximum-capacity", "-1"),
    ];
    let xml = properties.map(|(name, value)| {
        format!("<property><name>{name}</name><value>{value}</value></property>")
    });
    sandbox.write("capacity.xml", format!("<configuration>{}</configuration>", xml.concat()));
    let cluster = Cluster::start(&sandbox, &["ash"]);
    cluster.configure("capacity_file = 'capacity.xml'").succeeded();
    let queues = cluster.json("queue");
    assert_eq!(column(&queues, "name"), ["default", "dev", "old", "prod.ads", "prod.etl"]);
    let shares = |key| [1, 2, 3, 4].map(|queue| queues[queue]["rules"][key].as_f64().unwrap());
    assert_eq!(shares("guaranteed_share"), [30.0, 10.0, 15.0, 45.0]);
    assert_eq!(shares("maximum_share"), [50.0, 100.0, 100.0, 100.0]);
    assert_eq!(shares("user_maximum_share"), [30.0, 10.0, 15.0, 90.0]);
    cluster.run("example sort in out -D mapred.job.queue.name=etl").succeeded();
    assert_eq!(column(&cluster.json("job list"), "queue"), ["prod.etl"]);
}
