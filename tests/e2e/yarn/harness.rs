//! The cluster that `scripts/with-hadoop` has started, as its own REST API and tools show it.

use std::fs;
use std::path::{Path, PathBuf};

use millrun::Settings;
use serde_json::Value;

use crate::harness::{Gates, Process, Run, Sandbox, wait_for, wait_until};
use crate::stores::hdfs::hadoop::{self, variable};

pub const NODES: [&str; 2] = ["127.0.0.11", "127.0.0.13"];

/// Four maps and two reduces, in containers of which the cluster has room for three.
const SHAPE: &str = "-D mapreduce.job.maps=4 \
    -D mapreduce.job.reduces=2 -D mapreduce.map.memory.mb=2048 \
    -D mapreduce.map.speculative=false -D mapreduce.reduce.speculative=false \
    -D mapreduce.job.ubertask.enable=false";

/// Has `in/*` both in its sandbox and in the HDFS directory `there`.
pub struct Yarn {
    pub sandbox: Sandbox,
    pub there: String,
}

/// The container that an attempt runs in.
pub struct Place {
    pub node: String,
    pub container: String,
}

impl Yarn {
    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        let name = sandbox.path("").file_name().unwrap().display().to_string();
        let there = format!("{}/tmp/{name}", site().get("fs.defaultFS").unwrap());
        std::os::unix::fs::symlink(variable("HADOOP_CONF_DIR"), sandbox.path("hadoop-conf"))
            .unwrap();
        sandbox.write("words.py", include_str!("words.py"));
        sandbox.write_documents("in", 4, 10_000);
        sandbox.shell(&format!("$MILLRUN fs -mkdir {there}; $MILLRUN fs -put in {there}"));
        Gates::new(&sandbox);
        Self { sandbox, there }
    }

    pub fn gates(&self) -> Gates<'_> {
        Gates::new(&self.sandbox)
    }

    /// `words.py`, from `in` to `output` on HDFS.
    pub fn start_words(&self, options: &str, output: &str) -> Process {
        let line = format!(
            "streaming {} {options} -input {there}/in -output {there}/{output} -file words.py",
            self.shape(),
            there = self.there
        );
        let commands = ["-mapper", "python3 words.py map", "-reducer", "python3 words.py reduce"];
        Process::start(self.sandbox.millrun(&line).args(commands))
    }

    pub fn shape(&self) -> String {
        format!("{SHAPE} -D test.sandbox={}", self.sandbox.path("").display())
    }

    /// Starts `words.py` on YARN, and waits until only its last reduce, which is held, is left.
    pub fn almost_done(&self, options: &str) -> (Process, Application) {
        self.gates().hold("r1");
        let mut client = self.start_words(&format!("--jobtracker yarn {options}"), "out");
        let job = client.job_id();
        wait_until("the last reduce to start", || {
            assert!(!client.has_ended());
            self.gates().attempts().contains(&"r1.0".into())
        });
        wait_until("the first reduce to end", || self.status(&job)["job"]["reduces"]["done"] == 1);
        (client, Application::of(&job))
    }

    pub fn job(&self, line: &str) -> Run {
        self.sandbox.run(&format!("job {line} --jobtracker yarn"))
    }

    pub fn status(&self, job: &str) -> Value {
        serde_json::from_str(&self.job(&format!("status {job} --json")).succeeded().stdout).unwrap()
    }

    /// Waits for an attempt, such as `m2.0`, to start.
    pub fn place_of(&self, attempt: &str) -> Place {
        let path = self.sandbox.path("gates/started").join(attempt);
        let note =
            wait_for(attempt, || fs::read_to_string(&path).ok().filter(|it| it.ends_with('\n')));
        let part = |is_it: fn(&&str) -> bool| note.split('/').find(is_it).unwrap().to_owned();
        Place {
            node: part(|it| NODES.contains(it)),
            container: part(|it| it.starts_with("container_")),
        }
    }

    /// Copies an output to the sandbox with Hadoop's own client.
    pub fn fetch(&self, name: &str) {
        hadoop::fs(&format!("-get {}/{name} {}", self.there, self.sandbox.path(name).display()));
    }

    /// `out` is what the same job writes embedded, and has the right counts.
    #[track_caller]
    pub fn assert_words_are_right(&self) {
        self.start_words("", "embedded").wait().succeeded();
        ["out", "embedded"].iter().for_each(|name| self.fetch(name));
        self.sandbox.assert_same_bytes("out", "embedded");
        let counts = r#"cat in/* | tr ' ' '\n' | sort | uniq -c | awk '{print $2 "\t" $1}'"#;
        self.sandbox.assert_lines("out", counts);
    }

    /// The application has ended so, and has left no container, process or file.
    #[track_caller]
    pub fn assert_ended(&self, application: &Application, status: &str) {
        wait_until("the application to end", || application.report()["finalStatus"] != "UNDEFINED");
        assert_eq!(application.report()["finalStatus"], status, "{}", application.report());
        wait_until("all containers to end", || {
            rest("metrics")["clusterMetrics"]["containersAllocated"] == 0
                && processes_with("CONTAINER_ID=", application).is_empty()
        });
        let listed =
            hadoop::fs(&format!("-ls -C /tmp/hadoop-yarn/staging/*/.millrun {}", self.there));
        assert!(!listed.contains(&application.0) && !listed.contains(".millrun-"), "{listed}");
        self.sandbox.assert_clean();
    }

    pub fn has(&self, name: &str) -> bool {
        hadoop::fs(&format!("-ls -C {}", self.there))
            .lines()
            .any(|it| it.ends_with(&format!("/{name}")))
    }
}

pub struct Application(pub String);

impl Application {
    /// Of its first job.
    pub fn of(job: &str) -> Self {
        Self(job.replace("job_", "application_"))
    }

    pub fn report(&self) -> Value {
        rest(&format!("apps/{}", self.0))["app"].take()
    }

    /// The container of each ApplicationMaster so far.
    pub fn masters(&self) -> Vec<String> {
        let attempts = rest(&format!("apps/{}/appattempts", self.0));
        let attempts = attempts["appAttempts"]["appAttempt"].as_array().unwrap().iter();
        attempts.map(|it| it["containerId"].as_str().unwrap().to_owned()).collect()
    }

    /// The `millrun` that YARN has started in a container, unless it has ended.
    pub fn daemons_in(&self, container: &str) -> impl Iterator<Item = u32> + use<> {
        let is_daemon = |pid: &u32| command_line(*pid).starts_with("./millrun\0run-container");
        processes_with(&format!("CONTAINER_ID={container}"), self).into_iter().filter(is_daemon)
    }

    pub fn daemon_in(&self, container: &str) -> u32 {
        wait_for(container, || self.daemons_in(container).next())
    }

    /// The files in its containers' log directories, on all nodes.
    pub fn logs(&self) -> Vec<PathBuf> {
        let dirs = NODES.map(|node| Path::new(&variable("YARN_LOG_DIR")).join(node).join(&self.0));
        let entries = dirs.into_iter().flat_map(walkdir::WalkDir::new).flatten();
        entries.filter(|it| it.file_type().is_file()).map(|it| it.into_path()).collect()
    }
}

pub fn command_line(pid: u32) -> String {
    String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default()).into()
}

/// Those of `application` whose environment has `variable`.
fn processes_with(variable: &str, application: &Application) -> Vec<u32> {
    let is_marked = |pid: &u32| {
        let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        let environment = String::from_utf8_lossy(&environment);
        environment.contains(variable) && environment.contains(&format!("/{}/", application.0))
    };
    let names = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.file_name());
    names.filter_map(|name| name.to_str()?.parse().ok()).filter(is_marked).collect()
}

pub fn site() -> Settings {
    let files = ["core", "yarn"].map(|it| format!("{}/{it}-site.xml", variable("HADOOP_CONF_DIR")));
    millrun::model::conf_file::read_all(files).unwrap()
}

/// The body at `url`, unless the request fails.
pub fn get(url: &str) -> Option<String> {
    let curl = std::process::Command::new("curl").args(["-sf", "--noproxy", "*", url]).output();
    let curl = curl.unwrap();
    curl.status.success().then(|| String::from_utf8_lossy(&curl.stdout).into())
}

/// Asks whichever ResourceManager is up.
pub fn rest(path: &str) -> Value {
    let site = site();
    let is_web = |name: &str| name.starts_with("yarn.resourcemanager.webapp.address");
    wait_for(path, || {
        let mut addresses = site.iter().filter(|(name, _)| is_web(name));
        let body = addresses.find_map(|(_, it)| get(&format!("http://{it}/ws/v1/cluster/{path}")));
        serde_json::from_str(&body?).ok()
    })
}
