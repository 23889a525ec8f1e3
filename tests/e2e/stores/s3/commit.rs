//! However a job on S3 ends, `_SUCCESS` is absent or true, and no upload stays open.

use millrun::model::{JobId, Location};
use millrun_storage::Destination;

use super::proxy::Proxy;
use super::server::Place;
use super::{JOB, assert_blameless, prepared};
use crate::harness::{Cluster, Gates, Process, wait_until};

fn job(place: &Place, output: &str) -> String {
    place.line(&format!("{JOB} S3/in S3/{output}"))
}

/// Starts the job, and waits until only its last reduce, which is held, has not uploaded.
fn almost_done(place: &Place, cluster: &Cluster, output: &str) -> Process {
    Gates::new(&place.sandbox).hold("r2");
    let client = cluster.start_client(&job(place, output));
    cluster.wait_for_done(&client.job_id(), "reduces", 2);
    assert_eq!(place.open_uploads(output), ["part-00000", "part-00001"]);
    assert!(place.objects(output).iter().all(|name| name.starts_with("_millrun-")));
    client
}

#[test]
#[ignore = "scripts/interop runs it"]
fn a_restart_finishes_the_job_after_a_crash_at_each_step() {
    let place = prepared();
    let mut cluster = Cluster::start(&place.sandbox, &[]);
    let steps =
        ["started", "recorded", "sent", "fenced", "completed", "decided", "succeeded", "finished"];
    for (step, master_too) in steps.into_iter().zip([true, false].into_iter().cycle()) {
        let mut command = cluster.tracker_command("ash");
        cluster.add_tracker_as("ash", command.env("MILLRUN_TEST_STOP_AT", step));
        let mut client = cluster.start_client(&job(&place, step));
        wait_until(step, || cluster.trackers["ash"].is_stopped());
        let has_succeeded = place.objects(step).contains(&"_SUCCESS".into());
        assert_eq!(has_succeeded, ["succeeded", "finished"].contains(&step));
        if has_succeeded {
            place.assert_success_is_true(step, "calm");
        }
        cluster.kill_tracker("ash");
        if master_too {
            cluster.restart_jobtracker();
        }
        cluster.add_tracker("ash");
        assert_blameless(client.wait());
        place.assert_output_is(step, "calm");
        cluster.kill_tracker("ash");
    }
}

#[test]
#[ignore = "scripts/interop runs it"]
fn an_embedded_job_resumes_or_starts_afresh_after_a_crash() {
    let place = prepared();
    let cases = [("sent", true), ("completed", true), ("finished", true), ("completed", false)];
    for (step, resumes) in cases {
        let output = format!("{step}-{resumes}");
        let job = job(&place, &output);
        let mut first =
            Process::start(place.sandbox.millrun(&job).env("MILLRUN_TEST_STOP_AT", step));
        wait_until(step, || first.is_stopped());
        first.kill();
        let again = place.sandbox.run(&format!("{job} {}", if resumes { "--resume" } else { "" }));
        assert_eq!(assert_blameless(again).stderr.contains("Resuming job"), resumes);
        place.assert_output_is(&output, "calm");
    }
}

#[test]
#[ignore = "scripts/interop runs it"]
fn a_job_that_fails_or_is_killed_leaves_nothing() {
    let place = prepared();
    let mut cluster = Cluster::start(&place.sandbox, &["ash"]);
    let gates = Gates::new(&place.sandbox);

    let mut client = almost_done(&place, &cluster, "failed");
    gates.order("r2", "exit 3");
    client.wait().failed_saying(&["failed"]);
    assert!(place.is_empty("failed"));

    // With no client to help, under a master that did not see the uploads begin.
    let id = almost_done(&place, &cluster, "killed").job_id();
    cluster.restart_jobtracker();
    cluster.jobtracker.wait_to_say("tracker ash of");
    cluster.run(&format!("job kill {id}")).succeeded();
    wait_until("the cleanup", || place.is_empty("killed"));

    // The commit completes two parts, and finds that the third cannot be.
    let mut client = almost_done(&place, &cluster, "halved");
    let bucket = millrun_remote::s3::Bucket::open("test").unwrap();
    millrun_remote::runtime::wait(async {
        let open = bucket.open_uploads(&format!("{}/halved/", place.prefix)).await.unwrap();
        bucket.abort(&open[1]).await.unwrap();
    });
    gates.release("r2");
    client.wait().failed_saying(&["cannot complete part-0000", "has been aborted"]);
    assert!(place.is_empty("halved"));
}

#[test]
#[ignore = "scripts/interop runs it"]
fn an_attempt_that_outlives_its_job_aborts_its_own_upload() {
    let (place, proxy) = (prepared(), Proxy::start());
    let mut cluster = Cluster::start(&place.sandbox, &[]);
    let mut command = cluster.tracker_command("ash");
    cluster.add_tracker_as("ash", command.env("AWS_ENDPOINT_URL", &proxy.url));
    proxy.state().held = Some("POST uploads");
    let mut client = cluster.start_client(&job(&place, "out"));
    wait_until("an upload to start", || proxy.state().seen.contains_key("POST uploads"));
    cluster.run(&format!("job kill {}", client.job_id())).succeeded();
    client.wait().failed_saying(&["was killed"]);
    assert!(place.is_empty("out"));

    proxy.state().held = None;
    wait_until("the abort", || proxy.state().seen.contains_key("DELETE uploadId"));
    wait_until("its record to go", || place.is_empty("out"));
}

#[test]
#[ignore = "scripts/interop runs it"]
fn a_second_job_is_refused_until_the_claim_is_removed() {
    let place = prepared();
    let cluster = Cluster::start(&place.sandbox, &["ash"]);
    let mut first = almost_done(&place, &cluster, "out");
    let second = place.sandbox.run(&place.line("example sort S3/in S3/out"));
    second.failed_saying(&[&format!("{} is already writing", first.job_id()), "help:"]);

    place.sandbox.run(&place.line("fs -rm -r S3/out")).succeeded();
    Gates::new(&place.sandbox).release("r2");
    first.wait().failed_saying(&["claim on", "is gone", "help:"]);
    assert!(place.is_empty("out"));
    assert_blameless(place.sandbox.run(&job(&place, "out")));
    place.assert_output_is("out", "calm");
}

#[test]
#[ignore = "scripts/interop runs it"]
fn the_claim_shuts_out_rival_jobs_and_replaced_masters() {
    let place = Place::new();
    let [own, rival] = [1, 2].map(|number| {
        let output = Location::parse(place.line("S3/out")).unwrap();
        Destination { output, job: JobId { epoch: 1, number } }.committer().unwrap()
    });
    let refusal = |outcome: anyhow::Result<()>| format!("{:#}", outcome.unwrap_err());
    own.claim().and_then(|()| own.set_up(2)).unwrap();
    assert!(refusal(rival.claim()).contains("already writing"));
    rival.discard().unwrap();
    assert!(refusal(own.commit(1, &Vec::new())).contains("a newer JobTracker"));
    assert!(refusal(own.abort(1)).contains("a newer JobTracker"));

    own.commit(2, &Vec::new()).unwrap();
    assert!(refusal(rival.claim()).contains("already exists"));
    assert!(refusal(rival.commit(2, &Vec::new())).contains("is gone"));
    own.discard().unwrap();
    assert_eq!(place.objects("out"), ["_SUCCESS"]);
}

#[test]
#[ignore = "scripts/interop runs it"]
fn a_late_abort_spares_the_parts_of_the_job_that_came_after() {
    let place = prepared();
    let mut cluster = Cluster::start(&place.sandbox, &["ash"]);
    let job_id = almost_done(&place, &cluster, "out").job_id();
    cluster.jobtracker.kill();
    let seen = place.objects("out");
    seen.iter().for_each(|name| place.sandbox.write(name, place.get(&format!("out/{name}"))));
    Gates::new(&place.sandbox).release("r2");
    cluster.kill_tracker("ash");
    place.sandbox.run(&place.line("fs -rm -r S3/out")).succeeded();
    place.sandbox.run(&job(&place, "out")).succeeded();

    // What a cleanup that was paused all this while has read.
    seen.iter().for_each(|name| place.put(name, &format!("out/{name}")));
    let output = Location::parse(place.line("S3/out")).unwrap();
    Destination { output, job: job_id.parse().unwrap() }.committer().unwrap().discard().unwrap();
    place.assert_output_is("out", "calm");
}

#[test]
#[ignore = "scripts/interop runs it"]
fn a_job_spares_another_within_its_output_and_writes_below_no_file() {
    let place = prepared();
    let (cluster, gates) =
        (Cluster::start(&place.sandbox, &["ash --slots 3"]), Gates::new(&place.sandbox));
    let mut outer = almost_done(&place, &cluster, "out");
    let mut inner = almost_done(&place, &cluster, "out/inner");
    outer.press_ctrl_c();
    outer.wait();
    gates.release("r2");
    assert_blameless(inner.wait());
    place.assert_output_is("out/inner", "calm");

    place.sandbox.run(&job(&place, "in/0/out")).failed_saying(&["not a directory"]);
}
