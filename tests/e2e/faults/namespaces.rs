//! Full disks and network partitions. These tests mount file systems and create network devices, so
//! `scripts/interop namespaces` runs them inside user, mount and network namespaces of their own.

use rand::Rng;
use rand_pcg::Pcg64Mcg;

use super::chaos::{self, Crashes, Faults};
use super::shuffle::{Prefetched, wire_share};
use super::{JOB, NO_BACKUPS, NO_PREFETCH, assert_blameless, assert_undisturbed, prepared};
use crate::harness::{Cluster, Gates, Process, Sandbox};

const TRACKERS: [&str; 3] = ["ash", "birch", "cedar"];

/// Runs `undo` when dropped.
struct Change<'a> {
    sandbox: &'a Sandbox,
    undo: String,
}

impl<'a> Change<'a> {
    fn new(sandbox: &'a Sandbox, script: &str, undo: String) -> Self {
        let is_isolated = std::env::var_os("MILLRUN_TEST_IN_NAMESPACES").is_some();
        assert!(is_isolated, "run this test with `scripts/interop namespaces`");
        sandbox.shell(script);
        Self { sandbox, undo }
    }
}

impl Drop for Change<'_> {
    fn drop(&mut self) {
        self.sandbox.shell(&self.undo);
    }
}

fn small_disk<'a>(sandbox: &'a Sandbox, dir: &str) -> Change<'a> {
    let mount = format!("mkdir {dir}; mount -t tmpfs -o size=96m disk {dir}");
    Change::new(sandbox, &mount, format!("umount -l {dir}"))
}

fn fill(sandbox: &Sandbox, dir: &str) {
    sandbox.shell(&format!("cat /dev/zero >> {dir}/filler 2> /dev/null || true"));
}

/// Gives each tracker a network namespace, on one bridge with the JobTracker at 10.9.0.1.
fn network(sandbox: &Sandbox) -> Change<'_> {
    let mut script = "ip link add lan type bridge; ip addr add 10.9.0.1/24 dev lan\n".to_owned();
    for (name, host) in TRACKERS.iter().zip(2..) {
        script += &format!(
            "ip netns add {name}; ip link add {name} type veth peer name wire netns {name}
             ip link set {name} master lan up
             ip -n {name} addr add 10.9.0.{host}/24 dev wire; ip -n {name} link set wire up\n"
        );
    }
    let undo = TRACKERS.map(|name| format!("ip link del {name}; ip netns del {name}; ")).concat();
    Change::new(sandbox, &(script + "ip link set lan up"), undo + "ip link del lan")
}

fn networked_cluster(sandbox: &Sandbox) -> Cluster<'_> {
    let mut cluster = Cluster::listening_on(sandbox, "10.9.0.1:0");
    cluster.has_network_namespaces = true;
    TRACKERS.iter().for_each(|name| cluster.add_tracker(name));
    cluster
}

#[test]
#[ignore = "scripts/interop runs it"]
fn a_reduce_whose_own_disk_is_full_is_blamed_and_no_map_runs_again() {
    let sandbox = prepared();
    let _disk = small_disk(&sandbox, "ash");
    let (cluster, gates) = (Cluster::start(&sandbox, &["birch", "ash"]), Gates::new(&sandbox));
    gates.hold("m0");
    let mut client = cluster.start_client(&format!("{JOB} {NO_BACKUPS} {NO_PREFETCH}"));
    assert_eq!(gates.started("m0.0").tracker, "birch");
    cluster.wait_for_done(&client.job_id(), "maps", 3);
    fill(&sandbox, "ash");
    gates.release("m0");
    let run = assert_undisturbed(&sandbox, client.wait());
    assert!(run.stderr.contains("No space left"), "{}", run.stderr);
    assert_eq!(run.counter("Launched map tasks"), 4);
}

#[test]
#[ignore = "scripts/interop runs it"]
fn copies_make_way_on_a_full_disk_and_no_task_is_blamed() {
    let sandbox = prepared();
    let _disks = ["ash", "birch"].map(|dir| small_disk(&sandbox, dir));
    let (cluster, gates) = (Cluster::start(&sandbox, &["ash", "birch"]), Gates::new(&sandbox));
    let mut job = Prefetched::new(&cluster, &gates);
    fill(&sandbox, &job.home);
    gates.hold("m0.1");
    gates.release("m0");
    gates.started("m0.1");
    assert!(job.copies.iter().all(|copy| !copy.exists()));
    sandbox.shell(&format!("rm {}/filler", job.home));
    gates.release("m0.1");
    assert_blameless(&sandbox, job.client.wait());
}

#[test]
#[ignore = "scripts/interop runs it"]
fn map_output_is_compressed_on_a_slow_link_unless_that_is_turned_off() {
    let sandbox = Sandbox::new();
    sandbox.run("example generate visits --size 30MB in").succeeded();
    let _network = network(&sandbox);
    let limit = "root tbf rate 200mbit burst 64kb latency 50ms";
    sandbox.shell(&TRACKERS.map(|name| format!("tc qdisc add dev {name} {limit}\n")).concat());
    let cluster = networked_cluster(&sandbox);
    let sort = "example sort -D mapred.map.tasks=30";
    let chosen = cluster.run(&format!("{sort} in chosen")).succeeded();
    let plain =
        cluster.run(&format!("{sort} -D mapred.compress.map.output=false in plain")).succeeded();
    assert!(wire_share(&chosen) < 0.9 && wire_share(&plain) >= 1.0);
    sandbox.assert_same_bytes("chosen", "plain");
}

#[test]
#[ignore = "scripts/interop runs it"]
fn a_tracker_turns_to_its_other_disk_when_one_is_full() {
    let sandbox = prepared();
    let _disk = small_disk(&sandbox, "small");
    let (cluster, gates) = (Cluster::start(&sandbox, &["ash --dir small"]), Gates::new(&sandbox));
    gates.hold("m0");
    let mut client = cluster.start_client(JOB);
    gates.started("m0.0");
    fill(&sandbox, "small");
    gates.release("m0");
    assert_eq!(assert_undisturbed(&sandbox, client.wait()).counter("Failed map tasks"), 1);
}

#[test]
#[ignore = "scripts/interop runs it"]
fn an_embedded_job_that_runs_out_of_disk_resumes() {
    let sandbox = prepared();
    let (_disk, gates) = (small_disk(&sandbox, "small"), Gates::new(&sandbox));
    let job = format!("{JOB} -D mapred.local.dir=small -D mapreduce.local.map.tasks.maximum=1");
    gates.hold("m2");
    let mut client = sandbox.start(&job);
    gates.started("m2.0");
    fill(&sandbox, "small");
    gates.release("m2");
    client.wait().failed_saying(&["No space left", "--resume"]);

    sandbox.shell("rm small/filler gates/started/*");
    assert_blameless(&sandbox, sandbox.run(&format!("{job} --resume")));
    assert_eq!(gates.attempts().len(), 2 + 3);
    assert_eq!(sandbox.list("small"), [""; 0]);
}

#[test]
#[ignore = "scripts/interop runs it"]
fn a_full_output_disk_is_no_success() {
    let sandbox = prepared();
    let (_disk, gates) = (small_disk(&sandbox, "small"), Gates::new(&sandbox));
    let cluster = Cluster::of_three(&sandbox);
    gates.hold("r2");
    let mut client = cluster.start_client(&JOB.replace("out", "small/out"));
    cluster.wait_for_done(&client.job_id(), "reduces", 2);
    fill(&sandbox, "small");
    gates.release("r2");
    client.wait().failed_saying(&["No space left", "part-00002"]);
    assert_eq!(sandbox.list("small"), ["filler"]);
}

#[test]
#[ignore = "scripts/interop runs it"]
fn a_job_finishes_without_a_tracker_that_is_cut_off() {
    let sandbox = prepared();
    let _network = network(&sandbox);
    let (cluster, gates) = (networked_cluster(&sandbox), Gates::new(&sandbox));
    gates.hold("r2");
    let mut client = cluster.start_client(JOB);
    let cut_off = gates.started("r2.0").tracker;
    sandbox.shell(&format!("ip link set {cut_off} nomaster"));
    gates.release("r2");
    assert_blameless(&sandbox, client.wait());
    sandbox.shell(&format!("ip link set {cut_off} master lan"));
    cluster.assert_idle();
}

#[test]
#[ignore = "scripts/interop runs it"]
fn a_job_finishes_when_trackers_reach_the_master_and_not_each_other() {
    let sandbox = prepared();
    let _network = network(&sandbox);
    let cluster = networked_cluster(&sandbox);
    sandbox.shell(
        "ip -n ash route add unreachable 10.9.0.3; ip -n ash route add unreachable 10.9.0.4",
    );
    assert_blameless(&sandbox, cluster.run(JOB));
}

/// Adds partitions and a full disk to the other faults.
struct Everything<'a>(Crashes<'a>);

impl Faults for Everything<'_> {
    fn strike(&mut self, cluster: &mut Cluster, client: &Process, random: &mut Pcg64Mcg) {
        let sandbox = self.0.0;
        match random.random_range(0..8) {
            0 => fill(sandbox, "ash"),
            tracker @ 1..=2 => {
                drop(sandbox.shell(&format!("ip link set {} nomaster", TRACKERS[tracker])))
            }
            _ => self.0.strike(cluster, client, random),
        }
    }

    fn heal(&mut self, cluster: &mut Cluster) {
        let plug_in = TRACKERS.map(|name| format!("ip link set {name} master lan; ")).concat();
        self.0.0.shell(&(plug_in + "rm -f ash/filler"));
        self.0.heal(cluster);
    }
}

#[test]
#[ignore = "scripts/interop runs it"]
fn partitions_full_disks_and_crashes_leave_the_same_bytes() {
    let sandbox = chaos::prepared();
    let _changes = (network(&sandbox), small_disk(&sandbox, "ash"));
    chaos::run_rounds(
        &sandbox,
        &mut networked_cluster(&sandbox),
        &mut Everything(Crashes(&sandbox)),
    );
}
