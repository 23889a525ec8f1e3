//! What only a secured cluster shows. `scripts/interop kerberos` runs other tests on it too.

use std::fs;

use super::harness::{Application, Yarn};
use crate::harness::Process;
use crate::stores::hdfs::hadoop;

#[test]
#[ignore = "scripts/interop runs it"]
fn containers_act_as_the_principal_with_tokens_alone() {
    let yarn = Yarn::new();
    let (mut client, application) = yarn.almost_done("");
    let pid = application.daemon_in(&yarn.place_of("r1.0").container);
    let environment = fs::read_to_string(format!("/proc/{pid}/environ")).unwrap();
    assert!(!environment.contains("KRB5"));
    let file =
        environment.split('\0').find_map(|it| it.strip_prefix("HADOOP_TOKEN_FILE_LOCATION="));
    let tokens = String::from_utf8_lossy(&fs::read(file.unwrap()).unwrap()).into_owned();
    assert!(tokens.contains("HDFS_DELEGATION_TOKEN") && !tokens.contains("YARN_AM_RM_TOKEN"));
    yarn.gates().release("r1");
    client.wait().succeeded();
    assert_eq!(application.report()["user"], "tester");
    assert_eq!(hadoop::fs(&format!("-stat %u {}/out/part-00001", yarn.there)), "tester\n");
}

#[test]
#[ignore = "scripts/interop runs it"]
fn relative_paths_are_in_the_principals_home() {
    let yarn = Yarn::new();
    yarn.sandbox.shell("$MILLRUN fs -put in/0 text");
    let run = yarn.sandbox.run("example wordcount -jt yarn text counts").succeeded();
    yarn.assert_ended(&Application::of(&run.job_id()), "SUCCEEDED");
    hadoop::fs("-rm -r /user/tester/text /user/tester/counts/_SUCCESS /user/tester/counts");
}

#[test]
#[ignore = "scripts/interop runs it"]
fn a_user_without_a_ticket_is_told_to_get_one() {
    let yarn = Yarn::new();
    let lines = [
        ("fs -ls /", "NameNode"),
        ("job list --jobtracker yarn", "ResourceManager"),
        ("example wordcount -jt yarn /in /out", "NameNode"),
    ];
    for (line, server) in lines {
        let mut command = yarn.sandbox.millrun(line);
        let run = Process::start(command.env("KRB5CCNAME", yarn.sandbox.path("none"))).wait();
        run.failed_saying(&[&format!("cannot log in to the {server}"), "kinit"]);
    }
}
