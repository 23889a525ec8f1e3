//! Map output is copied while maps run, and nothing rests on those copies.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use millrun::engine::index;
use millrun_protocol::data::{DataConnection, FetchRequest, TrackerRequest};
use millrun_protocol::locations::MapAttempt;
use millrun_protocol::net::{Credentials, Endpoint};
use rustix::process::Signal;

use super::{JOB, NO_BACKUPS, NO_PREFETCH, assert_blameless, flip_a_bit, prepared};
use crate::harness::{Cluster, Gates, Process, Run, Sandbox, wait_until};

const PREFETCHED: &str = "Reduce shuffle bytes prefetched";
const REMOTE: &str = "Reduce shuffle bytes from other trackers";
const WIRE: &str = "Reduce shuffle bytes on the wire";

/// A job on two trackers. `home` runs the first map, which is held, and `holder` has run the rest.
pub struct Prefetched {
    pub client: Process,
    pub home: String,
    holder: String,
    /// One for each of the home's reduces, with all that the holder has for it.
    pub copies: Vec<PathBuf>,
}

impl Prefetched {
    pub fn new(cluster: &Cluster, gates: &Gates) -> Self {
        gates.hold("m0");
        let client = cluster.start_client(&format!("{JOB} {NO_BACKUPS}"));
        cluster.wait_for_done(&client.job_id(), "maps", 3);
        let (held, others) =
            (gates.started("m0.0"), ["m1.0", "m2.0", "m3.0"].map(|it| gates.started(it)));
        let outputs = others.each_ref().map(|it| File::open(it.dir.with_extension("out")).unwrap());
        let size = |reduce| outputs.iter().map(|it| index::read(it, reduce).unwrap().len).sum();
        let sizes: [u64; 3] = [0, 1, 2].map(size);
        let copies = || copies_in(held.dir.parent().unwrap());
        wait_until("the copies", || {
            let lens: Vec<_> = copies().iter().map(|it| it.metadata().unwrap().len()).collect();
            lens == sizes[..2] || lens == sizes[2..]
        });
        assert!(gates.attempts().iter().all(|it| it.starts_with('m')), "no reduce has a slot");
        Self { client, copies: copies(), home: held.tracker, holder: others[0].tracker.clone() }
    }
}

fn copies_in(job_dir: &Path) -> Vec<PathBuf> {
    let paths = (1..=3).map(|number| job_dir.join(format!("prefetched-{number}")));
    paths.filter(|path| path.exists()).collect()
}

pub fn wire_share(run: &Run) -> f64 {
    run.counter(WIRE) as f64 / run.counter(REMOTE) as f64
}

#[test]
fn reduces_use_what_was_copied_while_maps_ran_and_it_goes_when_they_end() {
    let sandbox = prepared();
    let (cluster, gates) = (Cluster::start(&sandbox, &["ash", "birch"]), Gates::new(&sandbox));
    let mut job = Prefetched::new(&cluster, &gates);
    let copied = job.copies[0].metadata().unwrap().len() as i64;
    gates.hold("r");
    gates.release("m0");
    wait_until("two reduces", || gates.attempts().len() == 6);
    let is_away = |it: &String| it.starts_with('r') && gates.started(it).tracker == job.holder;
    let away = gates.attempts().into_iter().find(is_away).unwrap();
    gates.hold(&away);
    gates.release("r");
    wait_until("the copies to go", || job.copies.iter().all(|copy| !copy.exists()));
    gates.release(&away);
    let run = assert_blameless(&sandbox, job.client.wait());
    assert!((copied..=run.counter(REMOTE)).contains(&run.counter(PREFETCHED)));
    assert!((1.0..1.01).contains(&wire_share(&run)), "nothing is compressed within a host");
    cluster.assert_idle();
}

#[test]
fn a_damaged_copy_is_not_used_again_and_no_map_is_blamed() {
    let harms: [fn(&Path); 3] = [
        |file| flip_a_bit(file, 0.5),
        |file| fs::remove_file(file).unwrap(),
        |file| File::options().write(true).open(file).unwrap().set_len(100).unwrap(),
    ];
    let sandbox = prepared();
    let cluster = Cluster::start(&sandbox, &["ash", "birch"]);
    for harm in harms {
        let gates = Gates::new(&sandbox);
        let mut job = Prefetched::new(&cluster, &gates);
        harm(&job.copies[0]);
        gates.release("m0");
        let run = assert_blameless(&sandbox, job.client.wait());
        assert_eq!(
            ["map", "reduce"].map(|it| run.counter(&format!("Launched {it} tasks"))),
            [4, 4]
        );
        cluster.assert_idle();
        sandbox.shell("rm -r out gates");
    }
}

#[test]
fn a_home_a_holder_or_the_master_may_go_after_copying() {
    let faults: [fn(&mut Cluster, &Prefetched); 3] = [
        |cluster, job| cluster.kill_tracker(&job.home),
        |cluster, job| cluster.kill_tracker(&job.holder),
        |cluster, _| cluster.restart_jobtracker(),
    ];
    for fault in faults {
        let sandbox = prepared();
        let (mut cluster, gates) =
            (Cluster::start(&sandbox, &["ash", "birch"]), Gates::new(&sandbox));
        let mut job = Prefetched::new(&cluster, &gates);
        fault(&mut cluster, &job);
        gates.release("m0");
        assert_blameless(&sandbox, job.client.wait());
        cluster.assert_idle();
    }
}

#[test]
fn a_holder_may_go_while_it_is_being_copied_from() {
    let sandbox = prepared();
    let (mut cluster, gates) = (Cluster::start(&sandbox, &["ash", "birch"]), Gates::new(&sandbox));
    gates.hold("m");
    let mut client = cluster.start_client(&format!("{JOB} {NO_BACKUPS}"));
    let [home, holder] = ["m0.0", "m1.0"].map(|attempt| gates.started(attempt));
    cluster.trackers[&home.tracker].signal(Signal::STOP);
    gates.order("m1", "print free");
    cluster.wait_for_done(&client.job_id(), "maps", 1);
    cluster.trackers[&holder.tracker].signal(Signal::STOP);
    cluster.trackers[&home.tracker].signal(Signal::CONT);
    wait_until("a request", || !copies_in(home.dir.parent().unwrap()).is_empty());
    cluster.kill_tracker(&holder.tracker);
    cluster.trackers[&home.tracker].wait_to_say("cannot copy map output ahead");
    gates.release("m");
    assert_blameless(&sandbox, client.wait());
    cluster.assert_idle();
}

#[test]
fn all_output_that_a_tracker_has_lost_is_found_by_one_reduce() {
    let sandbox = prepared();
    let (cluster, gates) = (Cluster::start(&sandbox, &["ash"]), Gates::new(&sandbox));
    gates.hold("r0");
    let mut client = cluster.start_client(&format!("{JOB} {NO_BACKUPS}"));
    gates.started("r0.0");
    for map in ["m0.0", "m1.0", "m2.0", "m3.0"] {
        fs::remove_file(gates.started(map).dir.with_extension("out")).unwrap();
    }
    gates.release("r0");
    let run = assert_blameless(&sandbox, client.wait());
    assert_eq!(["map", "reduce"].map(|it| run.counter(&format!("Launched {it} tasks"))), [8, 4]);
}

#[test]
fn a_killed_job_leaves_no_copies() {
    let sandbox = prepared();
    let (cluster, gates) = (Cluster::start(&sandbox, &["ash", "birch"]), Gates::new(&sandbox));
    let job = Prefetched::new(&cluster, &gates);
    cluster.run(&format!("job kill {}", job.client.job_id())).succeeded();
    cluster.assert_idle();
}

#[test]
fn large_and_tiny_segments_arrive_whole_compressed_or_not() {
    let sandbox = Sandbox::new();
    sandbox.run("example generate visits --size 60MB in").succeeded();
    let sorted = sandbox.shell("sort in/p*");
    let cluster = Cluster::start(&sandbox, &["ash --slots 2", "birch"]);
    for (maps, reduces, compresses) in
        [(4, 1, true), (4, 2, false), (60, 200, true), (60, 200, false)]
    {
        let sizes = format!("-D mapred.map.tasks={maps} -D mapred.reduce.tasks={reduces}");
        let line =
            format!("example sort {sizes} -D mapred.compress.map.output={compresses} in out");
        let run = cluster.run(&line).succeeded();
        assert!(sandbox.output("out") == sorted, "{line}");
        assert_eq!(wire_share(&run) < 0.9, compresses, "{line}");
        sandbox.shell("rm -r out");
    }
    cluster.assert_idle();
}

#[test]
fn reduces_share_connections() {
    let sandbox = prepared();
    let cluster =
        Cluster::start(&sandbox, &["ash --listen 127.0.0.3:0", "birch --listen 127.0.0.3:0"]);
    let job = format!("{} {NO_PREFETCH}", JOB.replace("tasks=3", "tasks=50"));
    let run = cluster.run(&job).succeeded();
    assert!(run.counter(REMOTE) > 0 && run.counter(PREFETCHED) == 0);
    // Closed connections stay listed for a minute.
    let sockets = fs::read_to_string("/proc/net/tcp").unwrap();
    let ends = sockets
        .lines()
        .map(|line| line.split_whitespace().skip(1).take(2).collect::<BTreeSet<_>>());
    let status = cluster.json("cluster status");
    let port = status["trackers"][0]["address"].as_str().unwrap().rsplit_once(':').unwrap().1;
    let address = format!("0300007F:{:04X}", port.parse::<u16>().unwrap());
    let pairs: BTreeSet<_> = ends.filter(|ends| ends.contains(&*address)).collect();
    assert_eq!(pairs.len(), 2, "the listener, and one connection: {pairs:?}");
}

#[test]
fn callers_that_stall_lose_their_turns_and_no_map_is_blamed() {
    const CALLERS: usize = 40;
    let sandbox = prepared();
    let (cluster, gates) = (Cluster::start(&sandbox, &["ash", "birch"]), Gates::new(&sandbox));
    gates.hold("m0");
    let mut client = cluster.start_client(&format!("{JOB} {NO_BACKUPS} {NO_PREFETCH}"));
    cluster.wait_for_done(&client.job_id(), "maps", 3);
    let name = gates.started("m1.0").tracker;
    let status = cluster.json("cluster status");
    let trackers = status["trackers"].as_array().unwrap();
    let holder = trackers.iter().find(|it| it["name"] == *name).unwrap();
    let endpoint = Endpoint::Remote {
        address: holder["address"].as_str().unwrap().into(),
        credentials: Credentials::load(&sandbox.path("master/secret")).unwrap(),
    };
    // Far more than the sockets hold.
    let request = TrackerRequest::Fetch(FetchRequest {
        job: client.job_id().parse().unwrap(),
        maps: vec![MapAttempt { index: 1, number: 0 }],
        partitions: vec![0; 2_000],
        compresses: false,
        patience: Duration::from_secs(2),
    });
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let stall = async || {
        let mut connection = DataConnection::open(&endpoint).await.unwrap();
        connection.send(&request).await.and(connection.flush().await).unwrap();
        connection
    };
    let _stalled: Vec<_> = (0..CALLERS).map(|_| runtime.block_on(stall())).collect();
    gates.release("m0");
    let run = assert_blameless(&sandbox, client.wait());
    assert_eq!(run.counter("Launched map tasks"), 4);
    let cut_off = || cluster.trackers[&name].stderr().matches("nothing moved for 1s").count();
    wait_until("the holder to give them up", || cut_off() == CALLERS);
}

#[test]
fn a_slow_start_that_is_no_share_is_refused() {
    let sandbox = prepared();
    let run = sandbox.run(&format!("{JOB} -D mapred.reduce.slowstart.completed.maps=80"));
    run.failed_saying(&["slowstart.completedmaps is 80: use 0 to 1"]);
}
