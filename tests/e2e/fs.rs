//! `millrun fs`. Its output is compared with Hadoop's in `tests/interop`.

use rustix::process::Signal;

use crate::harness::{MILLRUN, Process, Sandbox, wait_until};

/// What `script` prints. In it, `fs` stands for `millrun fs`.
#[track_caller]
fn printed(sandbox: &Sandbox, script: &str) -> String {
    let script = format!("fs() {{ \"$MILLRUN\" fs \"$@\"; }}\n{script}");
    String::from_utf8(sandbox.shell(&script)).unwrap()
}

#[test]
fn a_tree_with_awkward_names_survives_a_round_trip() {
    let sandbox = Sandbox::new();
    sandbox.write_documents("in/deep/er", 2, 20_000);
    let script = r#"
        for name in 'a b' 'c:d' '[e]' '100%20' "$(printf '\377')" -f; do echo "$name" > "in/$name"; done
        fs -put in there
        fs -cp there copy
        fs -mv copy moved
        fs -get "file://$PWD/moved" back
        diff -r in back
        fs -cat 'back/[e]' back/c:d
        fs -ls -C back | tail -1 | od -An -c | tr -d ' '"#;
    assert_eq!(printed(&sandbox, script), "[e]\nc:d\nback/377\\n\n");
}

#[test]
fn a_failure_on_one_path_does_not_stop_the_others() {
    let sandbox = Sandbox::new();
    sandbox.write("dir/a", "text\n");
    let run = sandbox.run("fs -cat missing dir dir/a");
    assert_eq!((run.code, &*run.stdout), (Some(1), "text\n"));
    assert_eq!(
        run.stderr,
        "cat: `missing': No such file or directory\ncat: `dir': Is a directory\n"
    );

    let run = sandbox.run("fs -rm -x dir").failed_saying(&["Illegal option -x", "Usage:"]);
    assert_eq!(run.code, Some(255));
}

#[test]
fn pipes_serve_as_sources_and_targets() {
    let sandbox = Sandbox::new();
    let script = "
        mkdir dir
        echo one | fs -put - dir/a
        echo two | fs -appendToFile - dir/a
        echo three | fs -put /dev/stdin dir/b
        mkfifo pipe
        cat pipe &
        fs -getmerge dir pipe
        wait
        test -p pipe";
    assert_eq!(printed(&sandbox, script), "one\ntwo\nthree\n");
}

#[test]
fn a_reader_may_leave_early_but_a_full_disk_is_an_error() {
    let sandbox = Sandbox::new();
    let script = "
        seq 500000 > big
        { fs -cat big big 2> errors; echo $? > status; } | head -1
        cat status errors
        fs -cat big 2>&1 > /dev/full || echo failed";
    let text = printed(&sandbox, script);
    assert!(text.starts_with("1\n0\ncat: Unable to write") && text.ends_with("failed\n"), "{text}");
}

#[test]
fn an_interrupted_copy_leaves_the_old_file() {
    let sandbox = Sandbox::new();
    sandbox.write("dir/file", "old\n");
    sandbox.shell("mkfifo pipe");
    let mut put = sandbox.start("fs -put -f pipe dir/file");
    wait_until("the copy to start", || sandbox.list("dir").len() == 2);
    put.signal(Signal::KILL);
    put.wait();
    assert_eq!(printed(&sandbox, "cat dir/*"), "old\n");
}

#[test]
fn a_source_that_was_not_copied_whole_is_not_removed() {
    let sandbox = Sandbox::new();
    for name in ["from/a", "from/b", "to/from/a"] {
        sandbox.write(name, name);
    }
    sandbox.run("fs -moveFromLocal from to").failed_saying(&["`to/from/a': File exists"]);
    sandbox.run("fs -moveFromLocal -f from/a from/a").failed_saying(&["are identical"]);
    sandbox.shell("ln -s from alias");
    sandbox.run("fs -moveFromLocal -f from/a alias").failed_saying(&["are identical"]);
    assert_eq!(printed(&sandbox, "cat from/a from/b to/from/a"), "from/afrom/bto/from/a");
}

#[test]
fn text_decodes_every_codec_and_refuses_a_file_that_is_cut_short() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "b a b\n");
    for codec in ["gzip", "deflate", "bzip2", "zstd", "snappy", "lz4"] {
        let compress = "-D mapred.output.compress=true -D mapred.output.compression.codec";
        sandbox.run(&format!("example wordcount {compress}={codec} in {codec}")).succeeded();
        assert_eq!(printed(&sandbox, &format!("fs -text '{codec}/*' | sort")), "a\t1\nb\t2\n");
    }
    sandbox.shell("seq 9999 | gzip | head -c 999 > cut.gz");
    sandbox.run("fs -text cut.gz").failed_saying(&["text: `cut.gz'", "cut short"]);
}

#[test]
fn links_are_read_through_but_not_changed_through() {
    let sandbox = Sandbox::new();
    sandbox.write("kept/file", "kept\n");
    let script = "
        chmod 644 kept/file
        mkdir dir
        ln -s ../kept dir/link
        fs -cat 'dir/*/*'
        fs -chmod -R 700 dir
        fs -rm -r dir/link/
        ls -l kept/file | cut -c 1-10";
    assert_eq!(printed(&sandbox, script), "kept\nDeleted dir/link\n-rw-r--r--\n");

    sandbox.shell("ln -s . dir/loop");
    sandbox.run("fs -du dir").failed_saying(&["links back to its parent"]);
}

#[test]
fn a_path_meant_for_another_file_system_is_never_taken_for_a_local_one() {
    let sandbox = Sandbox::new();
    sandbox.write("out/file", "");
    let out = sandbox.path("out").display().to_string();
    for line in [
        format!("-rm -r hdfs://{out}"),
        format!("-rm -r -f hdfs:{out}"),
        format!("-rm -r file://elsewhere{out}"),
        "-fs hdfs:/// -rm -r out".into(),
        "-D fs.default.name=s3://bucket -rm -r out".into(),
        "-conf cluster.xml -rm -r out".into(),
    ] {
        sandbox.run(&format!("fs {line}")).failed_saying(&[]);
        assert_eq!(sandbox.list("out"), ["file"], "{line}");
    }
}

#[test]
fn tail_follows_a_growing_file() {
    let sandbox = Sandbox::new();
    sandbox.write("log", "one\n");
    let mut command = sandbox.command("sh");
    let tail =
        Process::start(command.args(["-c", "exec \"$0\" fs -tail -f -s 5 log >&2", MILLRUN]));
    tail.wait_to_say("one\n");
    sandbox.shell("echo two >> log");
    tail.wait_to_say("one\ntwo\n");
}
