//! What must work alike in every file system.

use crate::api::INDEX_BY_AWK;
use crate::harness::{Cluster, Process, Sandbox};

/// One split size, so that every file system gives the same bytes.
const SIZES: &str = "-D mapred.max.split.size=700000 -D mapred.reduce.tasks=3";

struct Suite<'a> {
    sandbox: &'a Sandbox,
    /// The URI of the directory under test.
    there: &'a str,
    /// The URI of the sandbox.
    here: String,
}

/// `there` is the URI of a directory that does not exist yet.
pub fn run(sandbox: &Sandbox, there: &str) {
    let suite = Suite { sandbox, there, here: format!("file://{}", sandbox.path("").display()) };
    sandbox.write_documents("in", 3, 30_000);
    suite.files_are_copied_listed_moved_and_removed();
    suite.jobs_write_the_bytes_that_they_do_on_a_local_disk();
    suite.small_files_in_many_folders_are_read_in_order();
    suite.bundles_cache_files_and_tasks_use_it();
    suite.failures_leave_nothing();
    suite.script("fs -rm -r $THERE; ! fs -test -e $THERE");
}

impl Suite<'_> {
    /// Runs a shell script that has the command `fs`, and returns what it prints.
    #[track_caller]
    fn script(&self, script: &str) -> String {
        let Self { there, here, .. } = self;
        let start = format!("THERE={there} HERE={here}; fs() {{ \"$MILLRUN\" fs \"$@\"; }}");
        // `set -e` overlooks a command that is negated.
        let script = script.replace("! fs", "fails fs");
        let fails = "fails() { if \"$@\"; then echo \"did not fail: $*\" >&2; exit 1; fi; }";
        String::from_utf8(self.sandbox.shell(&format!("{start}\n{fails}\n{script}"))).unwrap()
    }

    fn line(&self, line: &str) -> String {
        line.replace("THERE", self.there).replace("HERE", &self.here)
    }

    #[track_caller]
    fn assert_output_is(&self, output: &str, expected: &str) {
        self.script(&format!("fs -get $THERE/{output} fetched"));
        let parts = |dir| {
            let names = self.sandbox.list(dir).into_iter().filter(|name| name != "_SUCCESS");
            let read =
                |name: String| (std::fs::read(self.sandbox.path(dir).join(&name)).unwrap(), name);
            names.map(read).collect::<Vec<_>>()
        };
        assert!(self.sandbox.path("fetched/_SUCCESS").exists());
        assert!(parts("fetched") == parts(expected), "{output} differs from {expected}");
        self.sandbox.shell("rm -r fetched");
    }

    fn files_are_copied_listed_moved_and_removed(&self) {
        for name in ["a b", "100%20", "q?#&+=", "é", "deep/er/file"] {
            self.sandbox.write(format!("tree/{name}"), name);
        }
        self.sandbox.write("tree/empty", "");
        self.sandbox
            .write("tree/large", (0..12_000_000u32).map(|it| (it % 251) as u8).collect::<Vec<_>>());
        let printed = self.script(
            r#"mkdir tree/hollow; fs -mkdir -p $THERE; fs -put tree in $THERE
            fs -cp $THERE/tree $THERE/copy; fs -mv $THERE/copy $THERE/moved; ! fs -test -e $THERE/copy
            fs -get $THERE/moved back; diff -r tree back
            fs -test -d $THERE/tree/hollow; fs -test -z $THERE/tree/empty
            fs -tail $THERE/tree/large > end; tail -c 1024 tree/large | cmp - end
            ! fs -put in/0 $THERE/tree/empty; ! fs -mv $THERE/tree/large $THERE/tree/empty
            ! fs -cat $THERE/absent; ! fs -rm $THERE/tree; ! fs -rmdir $THERE/tree
            echo new | fs -put -f - $THERE/tree/empty
            fs -cat $THERE/tree/empty "$THERE/{tree,moved}/d*/er/f?le"; echo
            fs -stat '%n %b %F' $THERE/tree/large
            fs -rm -r $THERE/tree $THERE/moved > /dev/null; fs -ls -C $THERE"#,
        );
        let expected = "new\ndeep/er/filedeep/er/file\nlarge 12000000 regular file\nTHERE/in\n";
        assert_eq!(printed, self.line(expected));
    }

    fn jobs_write_the_bytes_that_they_do_on_a_local_disk(&self) {
        let cluster = Cluster::of_three(self.sandbox);
        let jobs = [
            format!("submit JOBS index {SIZES} IN OUT"),
            format!("example sort {SIZES} IN/[0-2] OUT"),
            format!("example grep {SIZES} IN OUT w1."),
            "streaming -input IN -output OUT -mapper cat -D mapred.map.tasks=5 -numReduceTasks 0"
                .into(),
        ];
        for (job, number) in jobs.iter().zip(0..) {
            let with =
                |input, output: &str| self.line(&job.replace("IN", input).replace("OUT", output));
            let expected = format!("local{number}");
            self.sandbox.run(&with("HERE/in", &format!("HERE/{expected}"))).succeeded();
            self.sandbox.run(&with("THERE/in", "THERE/out/embedded")).succeeded();
            cluster.run(&with("THERE/in", "THERE/out/cluster")).succeeded();
            self.assert_output_is("out/embedded", &expected);
            self.assert_output_is("out/cluster", &expected);
            let left = self.script("fs -ls -C $THERE/out; fs -rm -r $THERE/out > /dev/null");
            assert_eq!(left, self.line("THERE/out/cluster\nTHERE/out/embedded\n"));
        }
        self.sandbox.assert_lines("local0", INDEX_BY_AWK);
        cluster.assert_idle();
        drop(cluster);
        self.sandbox.shell("rm master/address");
    }

    fn small_files_in_many_folders_are_read_in_order(&self) {
        let names = (10..50).flat_map(|day| ["a", "b/c"].map(|name| format!("{day}/{name}")));
        // The index lists a word's documents in input order.
        for name in names {
            self.sandbox.write(format!("days/{name}"), format!("{name} word\n"));
        }
        self.script("fs -put days $THERE");
        let job = "submit JOBS index -D mapreduce.input.fileinputformat.input.dir.recursive=true";
        for (input, output) in [("days", "by-tree"), ("days/*/*", "by-glob")] {
            self.sandbox.run(&self.line(&format!("{job} THERE/{input} HERE/{output}"))).succeeded();
            let found = self.script(&format!("grep -o '[0-9][0-9]/[a-c/]*' {output}/part-00000"));
            assert_eq!(found, self.script("cd days; find * -type f | LC_ALL=C sort"));
        }
    }

    fn bundles_cache_files_and_tasks_use_it(&self) {
        self.sandbox.write("job/millrun.toml", "mapper = 'sh map.sh'");
        let mapper = r#"cat > /dev/null; cat cached dir/file
            "$MILLRUN" fs -cat "$there/asked"
            echo written | "$MILLRUN" fs -put - "$there/by-task"
            mkdir "$mapreduce_task_output_dir/side"
            echo beside | "$MILLRUN" fs -put - "$mapreduce_task_output_dir/side/file""#;
        self.sandbox.write("job/map.sh", mapper);
        self.script(
            r#""$MILLRUN" bundle job -o job.zip; fs -put job.zip $THERE; fs -mkdir $THERE/dir
            for name in cached asked dir/file; do echo $name | fs -put - $THERE/$name; done"#,
        );
        let cluster = Cluster::start(self.sandbox, &["ash"]);
        let job = "submit THERE/job.zip -files THERE/cached,THERE/dir -D there=THERE --reduces 0 \
                   -D mapred.map.tasks=1 -D mapreduce.jobtracker.staging.root.dir=THERE/staging \
                   THERE/asked THERE/used";
        cluster.run(&self.line(job)).succeeded();
        let printed = self.script(
            r#"fs -cat $THERE/used/part-00000 $THERE/used/side/file $THERE/by-task
            ! fs -ls "$THERE/staging/*""#,
        );
        assert_eq!(printed.replace('\t', ""), "cached\ndir/file\nasked\nbeside\nwritten\n");
    }

    fn failures_leave_nothing(&self) {
        let run = |line| self.sandbox.run(&self.line(line));
        run("example sort THERE/absent THERE/failed/out")
            .failed_saying(&["does not exist", "help:"]);
        run("example sort THERE/in THERE/used").failed_saying(&["already exists", "help:"]);

        // Some maps have handed in their parts by then.
        let changer = r#"cat > /dev/null; echo part
            [ $mapreduce_task_partition = 0 ] || "$MILLRUN" fs -put -f /dev/null "$there/in/2""#;
        self.sandbox.write("change.sh", changer);
        let job = "streaming -input THERE/in/0,THERE/in/1,THERE/in/2 -output THERE/failed/out \
                   -D there=THERE -numReduceTasks 0 -D mapreduce.local.map.tasks.maximum=1 \
                   -D mapred.map.tasks=9";
        let mut command = self.sandbox.millrun(&self.line(job));
        let changed = Process::start(command.args(["-mapper", "sh change.sh"])).wait();
        changed.failed_saying(&["in/2", "has changed since"]);
        self.script(r#"! fs -ls "$THERE/failed/*""#);
        self.sandbox.assert_clean();
    }
}
