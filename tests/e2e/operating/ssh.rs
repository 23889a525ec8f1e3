//! `millrun cluster up` and `down`, against an sshd of the test's own. `scripts/interop ssh` runs it.

use std::net::TcpListener;

use rustix::process::Signal;

use super::{column, with_input};
use crate::harness::{Process, Sandbox, signal, wait_until};

const HOSTS: [&str; 2] = ["127.0.0.3", "127.0.0.4"];

/// Also writes `ssh/config`, for its clients.
fn start_sshd(sandbox: &Sandbox) -> Process {
    let port = TcpListener::bind((HOSTS[0], 0)).unwrap().local_addr().unwrap().port();
    sandbox.shell(
        "mkdir ssh; for key in host user; do ssh-keygen -qt ed25519 -N '' -f ssh/$key; done",
    );
    let (dir, mark) = (sandbox.path("ssh"), sandbox.path(""));
    let (dir, mark) = (dir.display(), mark.components().as_path().display());
    let listen = HOSTS.map(|host| format!("ListenAddress {host}:{port}\n")).concat();
    let server = format!(
        "{listen}HostKey {dir}/host\nAuthorizedKeysFile {dir}/user.pub\nStrictModes no\nPidFile none\n\
         PasswordAuthentication no\nKbdInteractiveAuthentication no\n\
         SetEnv MILLRUN_TEST_SANDBOX={mark} HADOOP_CONF_DIR={dir}/none\n"
    );
    sandbox.write("ssh/server", server);
    let client = format!(
        "Port {port}\nIdentityFile {dir}/user\nIdentitiesOnly yes\nBatchMode yes\nLogLevel ERROR\n\
         UserKnownHostsFile {dir}/known\nStrictHostKeyChecking accept-new\n"
    );
    sandbox.write("ssh/config", client);
    let sshd = Process::start(sandbox.command("/usr/sbin/sshd").args(["-Def", "ssh/server"]));
    wait_until("sshd to listen", || sshd.stderr().matches("listening").count() == HOSTS.len());
    sshd
}

/// The daemons leave the test's process groups.
struct Reaper<'a>(&'a Sandbox);

impl Drop for Reaper<'_> {
    fn drop(&mut self) {
        self.0.processes().into_iter().for_each(|process| signal(process, Signal::KILL));
    }
}

#[test]
#[ignore = "needs OpenSSH's server"]
fn a_cluster_goes_up_and_down_over_ssh() {
    let sandbox = with_input();
    let (_reaper, _sshd) = (Reaper(&sandbox), start_sshd(&sandbox));
    sandbox.write("master.toml", "[queues.etl]");
    sandbox.write("worker.toml", "slots = 3");
    let remote = sandbox.path("it's $remote");
    let up = |hosts: &str| {
        let files = "--jobtracker-config master.toml --tasktracker-config worker.toml";
        let mut up =
            sandbox.millrun(&format!("cluster up {hosts} --listen 0 --state state {files}"));
        Process::start(up.args(["--ssh", "ssh -F ssh/config", "--dir"]).arg(&remote)).wait()
    };
    let daemons = || {
        let is_daemon = |pid: &u32| {
            std::fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|it| it.starts_with(&remote))
        };
        sandbox.processes().into_iter().filter(is_daemon).collect::<Vec<_>>()
    };
    let exports = up(HOSTS[0]).succeeded().stdout;
    let first = daemons();
    // Nothing listens at the last.
    let grown = up(&format!("{} 127.0.0.5", HOSTS[1]));
    let grown = grown.failed_saying(&["on 127.0.0.5", "Connection refused", "help:"]);
    assert_eq!(grown.stdout, exports);
    assert!(
        first.len() == 2 && daemons().len() == 3 && first.iter().all(|it| daemons().contains(it))
    );

    let client = |line: &str| sandbox.shell(&format!("{exports}\"$MILLRUN\" {line}"));
    let status: serde_json::Value =
        serde_json::from_slice(&client("cluster status --json")).unwrap();
    assert_eq!(
        (&status["slots"], column(&status["queues"], "name")),
        (&6.into(), vec!["default", "etl"])
    );
    client("example sort in out");
    sandbox.assert_lines("out", "cat in/*");
    assert_eq!(sandbox.shell("find out -type f ! -perm -044"), b"", "colleagues can read it");
    assert_eq!(sandbox.shell("find state it*remote -name secret -perm 600 | wc -l"), b"4\n");

    sandbox.run(&format!("cluster down {} --state state", HOSTS[1])).succeeded();
    assert_eq!(daemons(), first);
    sandbox.run("cluster down --state state").succeeded();
    assert_eq!(daemons(), [0; 0]);
    sandbox.run("cluster down --state state").failed_saying(&["no cluster that is up"]);
}
