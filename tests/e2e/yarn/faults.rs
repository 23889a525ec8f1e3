//! Containers, masters and the ResourceManager die, and jobs are killed.

use rustix::process::Signal;

use super::harness::{Application, Yarn, site};
use crate::harness::{Process, signal, wait_until};
use crate::stores::hdfs::hadoop::{self, order};

const YARN: &str = "org.apache.hadoop.yarn.client.cli.ApplicationCLI application";

/// Lets the held reduce go. The job succeeds, and nothing is held against its tasks.
#[track_caller]
fn assert_blameless(yarn: &Yarn, mut client: Process, application: &Application) {
    yarn.gates().release("r1");
    let run = client.wait().succeeded();
    assert_eq!(yarn.status(&run.job_id())["failure_count"], 0);
    yarn.assert_ended(application, "SUCCEEDED");
    yarn.assert_words_are_right();
}

/// So that the next master knows of all that has finished, which is recorded a moment later.
fn await_journal(application: &Application, text: &str) {
    let segments =
        format!("/tmp/hadoop-yarn/staging/*/.millrun/history/{}/*/[0-9]*", application.0);
    wait_until(text, || hadoop::fs(&format!("-cat {segments}")).contains(text));
}

#[test]
#[ignore = "scripts/interop runs it"]
fn the_work_of_a_killed_or_pre_empted_container_runs_again_at_no_charge() {
    let yarn = Yarn::new();
    let (client, application) = yarn.almost_done("-D mapreduce.reduce.maxattempts=1");
    signal(application.daemon_in(&yarn.place_of("r1.0").container), Signal::KILL);
    order(&format!("preempt {}", yarn.place_of("r1.1").container));
    yarn.place_of("r1.2");
    assert_blameless(&yarn, client, &application);
}

#[test]
#[ignore = "scripts/interop runs it"]
fn a_killed_master_is_restarted_and_adopts_the_work_of_its_containers() {
    let yarn = Yarn::new();
    let (client, application) = yarn.almost_done("");
    await_journal(
        &application,
        &format!("Succeeded\":[\"{}_r_000000_0", client.job_id().replace("job", "attempt")),
    );
    signal(application.daemon_in(&application.masters()[0]), Signal::KILL);
    client.wait_to_say("YARN has restarted the ApplicationMaster");
    wait_until("the reduce to be adopted", || {
        yarn.status(&client.job_id())["job"]["reduces"]["running"] == 1
    });
    assert_eq!((application.masters().len(), yarn.gates().attempts().len()), (2, 4 + 2));
    assert_blameless(&yarn, client, &application);
}

#[test]
#[ignore = "scripts/interop runs it"]
fn a_master_that_has_been_replaced_cannot_commit() {
    let yarn = Yarn::new();
    let (mut client, application) = yarn.almost_done("");
    // A successor's first step, while this master runs on and still has all its containers.
    let history = format!("/tmp/hadoop-yarn/staging/*/.millrun/history/{}", application.0);
    let history = hadoop::fs(&format!("-ls -C -d {history}"));
    hadoop::fs(&format!("-mv {0}/1 {0}/2", history.trim()));
    yarn.gates().release("r1");
    let job = client.wait().succeeded().job_id();
    let logs = application.logs().into_iter().filter(|it| it.ends_with("stderr"));
    let mut logs = logs.map(|log| std::fs::read_to_string(log).unwrap());
    let replaced = logs.find(|log| log.contains("attempt 1 of")).unwrap();
    assert!(replaced.contains("error: cannot write the journal"), "{replaced}");
    assert!(!replaced.contains("succeeded"), "{replaced}");
    // The second master numbers its attempts from a thousand.
    let attempts = yarn.job(&format!("attempts {job}")).succeeded().stdout;
    let commits: Vec<_> = attempts.split_whitespace().filter(|it| it.contains("_c_")).collect();
    assert!(matches!(commits[..], [only] if only.ends_with("_1000")), "{attempts}");
    yarn.assert_ended(&application, "SUCCEEDED");
    yarn.assert_words_are_right();
}

#[test]
#[ignore = "scripts/interop runs it"]
fn the_death_of_the_last_master_fails_the_job_and_leaves_nothing() {
    let yarn = Yarn::new();
    let (mut client, application) = yarn.almost_done("-D mapreduce.am.max-attempts=1");
    signal(application.daemon_in(&application.masters()[0]), Signal::KILL);
    client.wait().failed_saying(&["given up on its ApplicationMaster", "137", "help:"]);
    yarn.assert_ended(&application, "FAILED");
    assert!(!yarn.has("out"));
}

#[test]
#[ignore = "scripts/interop runs it"]
fn a_client_that_has_missed_the_end_learns_the_outcome() {
    let yarn = Yarn::new();
    let (mut client, application) = yarn.almost_done("");
    client.signal(Signal::STOP);
    yarn.gates().release("r1");
    wait_until("the master to exit", || application.report()["runningContainers"] == -1);
    client.signal(Signal::CONT);
    assert_eq!(client.wait().succeeded().counter("Map input records"), 40_000);
    yarn.assert_ended(&application, "SUCCEEDED");
}

#[test]
#[ignore = "scripts/interop runs it"]
fn a_restart_or_failover_of_the_resource_manager_is_ridden_out() {
    let yarn = Yarn::new();
    let (client, application) = yarn.almost_done("");
    order("stop-resourcemanager");
    // The job now needs a container that only the next one can give.
    for attempt in yarn.gates().attempts() {
        application
            .daemons_in(&yarn.place_of(&attempt).container)
            .for_each(|it| signal(it, Signal::KILL));
    }
    let has_standby = site().get("yarn.resourcemanager.ha.enabled").is_some();
    order(&format!("start-resourcemanager {}", u8::from(has_standby)));
    yarn.place_of("r1.1");
    assert_eq!(application.masters().len(), 1);
    assert_blameless(&yarn, client, &application);
}

#[test]
#[ignore = "scripts/interop runs it"]
fn ctrl_c_and_both_kill_commands_kill_the_application() {
    for way in ["Ctrl-C", "millrun", "yarn"] {
        let yarn = Yarn::new();
        let (mut client, application) = yarn.almost_done("");
        match way {
            "Ctrl-C" => client.press_ctrl_c(),
            "millrun" => _ = yarn.job(&format!("kill {}", client.job_id())).succeeded(),
            _ => _ = order(&format!("{YARN} -kill {}", application.0)),
        }
        let run = client.wait().failed_saying(&["illed"]);
        assert_eq!(run.code, Some(if way == "Ctrl-C" { 130 } else { 1 }));
        yarn.assert_ended(&application, "KILLED");
        assert_eq!(yarn.status(&run.job_id())["job"]["state"], "killed");
        assert!(!yarn.has("out"));
    }
}

#[test]
#[ignore = "scripts/interop runs it"]
fn an_application_that_waits_in_its_queue_says_why_and_can_be_killed() {
    let yarn = Yarn::new();
    let (running, first) = yarn.almost_done("");
    let mut waiting =
        yarn.start_words("-jt yarn -D yarn.app.mapreduce.am.resource.mb=4096", "never");
    waiting.wait_to_say("is waiting for its ApplicationMaster in queue root.default");
    assert_eq!(yarn.status(&waiting.job_id())["job"]["state"], "queued");
    waiting.press_ctrl_c();
    let second = Application::of(&waiting.wait().failed_saying(&["Killed"]).job_id());
    assert_blameless(&yarn, running, &first);
    yarn.assert_ended(&second, "KILLED");
}
