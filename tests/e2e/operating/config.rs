//! A daemon's file, variables and flags.

use crate::harness::{Cluster, Sandbox};

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let sandbox = Sandbox::new();
    let mut cluster = Cluster::start(&sandbox, &[]);
    // As Notepad saves it.
    let file =
        "\u{feff}dir = ['disk1', 'disk2']\r\nname = 'file'\r\nrack = '/file'\r\nslots = 3\r\n";
    sandbox.write("etc/worker.toml", file);
    let mut command = cluster.millrun("tasktracker --config etc/worker.toml --name flag");
    cluster.add_tracker_as("flag", command.env("MILLRUN_NAME", "env").env("MILLRUN_RACK", "/env"));
    let tracker = &cluster.json("cluster status")["trackers"][0];
    assert_eq!((&tracker["rack"], &tracker["slots"]), (&"/env".into(), &3.into()));
    assert_eq!(sandbox.list("etc"), ["disk1", "disk2", "worker.toml"], "paths start at the file");
}

#[test]
fn a_bad_file_is_refused_with_its_cause() {
    let sandbox = Sandbox::new();
    let cases: [(&str, &[&str]); 10] = [
        ("[queues.a.b]", &["[queues.\"a.b\"]"]),
        (
            "tracker_expiri = 9",
            &["bad.toml", "no key \"tracker_expiri\"", "mean \"tracker_expiry\""],
        ),
        ("zebra = 1", &["no key \"zebra\"", "listen"]),
        ("tracker_expiry = 'soon'", &["bad.toml", "soon", "--tracker-expiry"]),
        ("listen = ", &["bad.toml", "line 1"]),
        ("queues = ['a']", &["[queues.NAME]"]),
        ("[queues.a]\nmaximum = 5", &["[queues.a]", "mean \"maximum_share\""]),
        ("[queues.a]\nweight = 0", &["weight of queue a"]),
        ("[queues.a]\nguaranteed_share = 60\n[queues.b]\nguaranteed_share = 60", &["120%"]),
        ("[queues.'a b']", &["cannot name a queue"]),
    ];
    for (text, complaint) in cases {
        sandbox.write("bad.toml", text);
        sandbox.run("jobtracker --dir master --config bad.toml").failed_saying(complaint);
    }
    sandbox.run("jobtracker --dir master --config none.toml").failed_saying(&["none.toml"]);
    assert!(!sandbox.path("master").exists());
}

#[test]
fn the_packaged_files_start_a_cluster() {
    let sandbox = Sandbox::new();
    sandbox.write("master.toml", include_str!("../../../packaging/jobtracker.toml"));
    sandbox.write("worker.toml", include_str!("../../../packaging/tasktracker.toml"));
    let master = sandbox.start("jobtracker --config master.toml --dir master --listen 127.0.0.1:0");
    master.wait_to_say("listening on");
    let address = std::fs::read_to_string(sandbox.path("master/address")).unwrap();
    let options = format!("--dir ash --secret-file master/secret --jobtracker {address}");
    sandbox.start(&format!("tasktracker --config worker.toml {options}")).wait_to_say("joined");
}

#[test]
fn bash_completes_commands_and_daemons_options() {
    let completions = |line: &str| {
        let script = format!(
            r#"eval "$("$MILLRUN" completions bash)"; COMP_WORDS=({line});
               COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1));
               _millrun millrun "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[@]}}""#
        );
        let output = Sandbox::new().command("bash").args(["-c", &script]).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    assert_eq!(completions("millrun job set-"), "set-priority\n");
    assert_eq!(completions("millrun tasktracker --mem"), "--memory-mb\n");
}
