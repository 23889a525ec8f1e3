//! The daemons' HTTP ports and `--report`. `tests/interop/ui` has what needs a browser or TLS.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use rand::{RngCore, SeedableRng};
use serde_json::{Value, json};

use crate::harness::{Cluster, Gates, Process, Sandbox, wait_for, wait_until};

const MARKUP: &str = "<script>alert(1)</script>";
const ESCAPED: &str = "&#60;script&#62;alert(1)&#60;/script&#62;";

/// A daemon's HTTP port, and a token to use on it.
#[derive(Clone)]
struct Port {
    address: String,
    token: String,
}

struct Answer {
    status: u16,
    head: String,
    body: String,
}

impl Port {
    /// Of the daemon whose directory is `dir`, with the token for viewing.
    fn of(sandbox: &Sandbox, cluster: &Cluster, dir: &str) -> Self {
        let url = wait_for("a URL", || fs::read_to_string(sandbox.path(dir).join("http")).ok());
        let address = url.trim().trim_start_matches("http://").trim_end_matches('/').into();
        Self { address, token: token(cluster, "") }
    }

    fn with_token(&self, token: &str) -> Self {
        Self { token: token.into(), ..self.clone() }
    }

    fn connect(&self) -> TcpStream {
        TcpStream::connect(&self.address).unwrap()
    }

    /// `request` is a method and a path. Each of `headers` ends with its line break.
    fn head(&self, request: &str, headers: &str) -> String {
        let Self { address, token } = self;
        let proof = format!("Authorization: Bearer {token}\r\n");
        let proof = if token.is_empty() { "" } else { &proof };
        format!("{request} HTTP/1.1\r\nHost: {address}\r\n{proof}{headers}\r\n")
    }

    fn ask_with(&self, request: &str, headers: &str) -> Answer {
        let (mut stream, mut text) = (self.connect(), String::new());
        let head = self.head(request, &format!("{headers}Connection: close\r\n"));
        stream.write_all(head.as_bytes()).unwrap();
        stream.read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        Answer { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }

    fn ask(&self, request: &str) -> Answer {
        self.ask_with(request, "")
    }

    #[track_caller]
    fn get(&self, path: &str) -> String {
        let answer = self.ask(&format!("GET {path}"));
        assert_eq!(answer.status, 200, "{path}: {}", answer.body);
        answer.body
    }

    #[track_caller]
    fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.get(path)).unwrap()
    }

    #[track_caller]
    fn metric(&self, name: &str) -> u64 {
        let metrics = self.get("/metrics");
        let value = metrics.lines().find_map(|line| line.strip_prefix(&format!("millrun_{name} ")));
        value.unwrap_or_else(|| panic!("no {name} in:\n{metrics}")).parse().unwrap()
    }
}

impl Answer {
    #[track_caller]
    fn assert_refusal(&self, status: u16, cause: &str) {
        assert_eq!(self.status, status, "{}", self.body);
        let body: Value = serde_json::from_str(&self.body).unwrap();
        assert!(body["error"].as_str().unwrap().contains(cause), "no {cause:?} in {body}");
    }
}

fn token(cluster: &Cluster, options: &str) -> String {
    cluster.run(&format!("cluster ui --token {options}")).succeeded().stdout.trim().into()
}

fn with_input() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_documents("in", 4, 100);
    sandbox
}

const ASH: &str = "ash --http 127.0.0.1:0";

/// A job whose first map runs until the test ends, and that map's attempt.
fn held_job(sandbox: &Sandbox, cluster: &Cluster) -> (Process, String, String) {
    let gates = Gates::new(sandbox);
    gates.hold("m");
    let client = cluster.start_client("submit JOBS index in out");
    gates.started("m0.0");
    let job = client.job_id();
    let attempt = first_map(&job);
    (client, job, attempt)
}

fn first_map(job: &str) -> String {
    format!("{}_m_000000_0", job.replace("job", "attempt"))
}

fn reports(job: &str, attempt: &str) -> Vec<String> {
    let of_job = ["", "/settings", "/attempts", "/timeline", "/partitions"];
    let mut paths = Vec::from(of_job.map(|part| format!("/api/jobs/{job}{part}")));
    paths.extend(
        ["/", "/jobs", "/trackers", "/metrics", "/api/cluster", "/api/jobs"].map(Into::into),
    );
    paths.extend([format!("/job?id={job}"), format!("/attempts?id={job}")]);
    paths.extend([format!("/attempt?id={attempt}"), format!("/api/attempts/{attempt}")]);
    paths
}

fn changes(job: &str, attempt: &str) -> [String; 5] {
    [
        format!("POST /api/jobs/{job}/priority?to=HIGH"),
        format!("POST /api/attempts/{attempt}/kill?"),
        format!("POST /api/attempts/{attempt}/fail?"),
        "POST /api/trackers/duty?name=ash&to=draining".into(),
        format!("POST /api/jobs/{job}/kill?"),
    ]
}

#[test]
fn each_port_refuses_all_but_health_without_this_clusters_token() {
    let (sandbox, elsewhere) = (with_input(), Sandbox::new());
    let cluster = Cluster::start(&sandbox, &[ASH]);
    let foreign = token(&Cluster::start(&elsewhere, &[]), "--control");
    let secret = fs::read_to_string(sandbox.path("master/secret")).unwrap();
    let (_client, job, attempt) = held_job(&sandbox, &cluster);
    let mut paths = reports(&job, &attempt);
    paths.extend([format!("/api/attempts/{attempt}/log"), "/health/".into(), "/nowhere".into()]);

    for daemon in ["master", "ash"] {
        let port = Port::of(&sandbox, &cluster, daemon);
        let stranger = port.with_token("");
        assert_eq!(stranger.get("/health"), "ok\n");
        let requests =
            paths.iter().map(|path| format!("GET {path}")).chain(changes(&job, &attempt));
        for request in requests {
            stranger.ask(&request).assert_refusal(401, "needs a token");
            for wrong in [&foreign, secret.trim(), &port.token[1..]] {
                port.with_token(wrong)
                    .ask(&request)
                    .assert_refusal(401, "not one of this cluster's");
            }
        }
        stranger.ask(&format!("GET /metrics?token={foreign}")).assert_refusal(401, "not one of");
        assert!(stranger.get(&format!("/metrics?token={}", port.token)).contains("millrun_"));
    }
    let port = Port::of(&sandbox, &cluster, "master");
    reports(&job, &attempt).iter().for_each(|path| drop(port.get(path)));
}

#[test]
fn the_daemon_and_the_client_print_one_link_which_outlasts_a_restart() {
    let sandbox = with_input();
    let mut cluster = Cluster::start(&sandbox, &["ash"]);
    let job = cluster.run("submit JOBS index in out").succeeded().job_id();
    let port = Port::of(&sandbox, &cluster, "master");
    let link = cluster.run("cluster ui").succeeded().stdout;
    assert_eq!(link, format!("http://{}/?token={}\n", port.address, port.token));
    assert!(port.address.starts_with("127.0.0.1:"));
    assert_eq!(cluster.json("cluster ui")["link"], link.trim());
    cluster.jobtracker.wait_to_say(&link);
    assert!(!cluster.jobtracker.stderr().contains(&token(&cluster, "--control")));

    let before = port.get(&format!("/job?id={job}"));
    cluster.restart_jobtracker();
    cluster.jobtracker.wait_to_say("the pages are at");
    // Another test may have taken the port meanwhile, but not the token.
    let port = Port::of(&sandbox, &cluster, "master").with_token(&port.token);
    assert_eq!(port.json("/api/jobs")["items"][0]["id"], job.as_str());
    wait_until("the same page", || port.get(&format!("/job?id={job}")) == before);
}

#[test]
fn only_a_post_with_the_control_token_from_no_other_site_changes_anything() {
    let sandbox = with_input();
    let cluster = Cluster::start(&sandbox, &["ash"]);
    let (mut client, job, attempt) = held_job(&sandbox, &cluster);
    let viewer = Port::of(&sandbox, &cluster, "master");
    let operator = viewer.with_token(&token(&cluster, "--control"));
    for change in changes(&job, &attempt) {
        viewer.ask(&change).assert_refusal(403, "only for viewing");
        operator.ask(&change.replace("POST", "GET")).assert_refusal(405, "Method Not Allowed");
        let as_a_form_would = format!("{change}&token={}", operator.token);
        viewer.with_token("").ask(&as_a_form_would).assert_refusal(401, "needs a token");
        for sign in ["Sec-Fetch-Site: same-site", "Origin: http://127.0.0.1:1", "Origin: null"] {
            operator.ask_with(&change, &format!("{sign}\r\n")).assert_refusal(403, "another site");
        }
    }
    assert!(!operator.ask("OPTIONS /api/cluster").head.contains("access-control"));
    let state_of = |attempt: &str| viewer.json(&format!("/api/attempts/{attempt}"))["state"].take();
    assert_eq!(state_of(&attempt), "running");
    assert_eq!(cluster.json(&format!("job status {job}"))["job"]["priority"], "NORMAL");

    let own_page = format!("Origin: http://{}\r\n", operator.address);
    let make = |change: &str| assert_eq!(operator.ask_with(change, &own_page).status, 204);
    let [raise, kill_attempt, _, drain, kill_job] = changes(&job, &attempt);
    make(&raise);
    assert_eq!(cluster.json(&format!("job status {job}"))["job"]["priority"], "HIGH");
    make(&kill_attempt);
    wait_until("the attempt to be killed", || state_of(&attempt) == "killed");
    let running = format!("/api/jobs/{job}/attempts?state=running");
    let next = wait_for("another", || {
        viewer.json(&running)["items"][0]["attempt"].as_str().map(String::from)
    });
    make(&format!("POST /api/attempts/{next}/fail"));
    wait_until("the attempt to fail", || state_of(&next) == "failed");
    make(&drain);
    assert!(cluster.json("cluster status")["trackers"][0]["state"].to_string().contains("drain"));
    make("POST /api/trackers/duty?name=ash&to=working");
    make(&kill_job);
    client.wait().failed_saying(&["was killed"]);
    operator.ask(&kill_job).assert_refusal(409, "already ended");
}

#[test]
fn no_token_submits_a_job() {
    let sandbox = with_input();
    let cluster = Cluster::start(&sandbox, &["ash"]);
    let port = Port::of(&sandbox, &cluster, "master");
    for (options, status) in [("", 403), ("--control", 405)] {
        let token = token(&cluster, options);
        assert_eq!(port.with_token(&token).ask("POST /api/jobs").status, status);
        sandbox.write("token", token);
        let run = cluster.run("example wordcount in out --secret-file token");
        run.failed_saying(&["does not share this cluster secret"]);
    }
    assert_eq!(port.json("/api/jobs")["total"], 0);
}

#[test]
fn a_request_for_what_is_not_there_is_told_why() {
    let sandbox = Sandbox::new();
    let cluster = Cluster::start(&sandbox, &[]);
    let port = Port::of(&sandbox, &cluster, "master");
    for (path, status, cause) in [
        ("/nowhere", 404, "nothing at this address"),
        ("/api/jobs/job_1_0001", 404, "there is no job_1_0001"),
        ("/api/jobs/job_1_0001/timeline", 404, "there is no job_1_0001"),
        ("/api/attempts/attempt_1_0001_m_000000_0/log", 404, "no log"),
        ("/api/jobs/..%2Fsecret", 400, "a job id looks like"),
        ("/api/jobs?state=sleepy", 400, "expected one of"),
        ("/jobs?page=0", 400, "page"),
    ] {
        port.ask(&format!("GET {path}")).assert_refusal(status, cause);
    }
    let page = port.ask_with("GET /jobs?state=%3Cscript%3E", "Accept: text/html\r\n");
    assert!(page.status == 400 && page.body.contains("&#60;script&#62;"), "{}", page.body);
}

#[test]
fn a_daemon_refuses_http_options_that_cannot_work() {
    let sandbox = Sandbox::new();
    let cluster = Cluster::start(&sandbox, &[]);
    let taken = Port::of(&sandbox, &cluster, "master").address;
    sandbox.write("junk.pem", "junk");
    let start = |options: &str| format!("jobtracker --dir second --listen 127.0.0.1:0 {options}");
    for (options, cause) in [
        (format!("--http {taken}").as_str(), "cannot serve HTTP on"),
        ("--http 8080", "as HOST:PORT"),
        ("--http-cert junk.pem", "--http-key"),
        ("--http-cert absent.pem --http-key junk.pem", "cannot read a certificate from absent.pem"),
        ("--http-cert junk.pem --http-key junk.pem", "cannot read a private key from junk.pem"),
    ] {
        sandbox.run(&start(options)).failed_saying(&[cause]);
    }
    let without = sandbox.start(&start("--http off"));
    without.wait_to_say("listening on");
    let address = fs::read_to_string(sandbox.path("second/address")).unwrap();
    let run =
        sandbox.run(&format!("cluster ui --jobtracker {address} --secret-file second/secret"));
    run.failed_saying(&["serves no pages", "--http"]);
}

#[test]
fn the_api_and_the_metrics_agree_with_what_the_job_did() {
    let sandbox = Sandbox::new();
    (0..4).for_each(|file| sandbox.write(format!("in/{file}"), "hot\ncold\nhot\nwarm\nhot\n"));
    let cluster = Cluster::start(&sandbox, &[ASH, "birch --http 127.0.0.1:0"]);
    let line = "streaming -D db.password=hunter2 -input in -output out -mapper cat -reducer cat";
    let run = cluster.run(&format!("{line} -numReduceTasks 3")).succeeded();
    let (port, job) = (Port::of(&sandbox, &cluster, "master"), run.job_id());
    let of_job = |part: &str| port.json(&format!("/api/jobs/{job}{part}"));

    assert_eq!(of_job(""), cluster.json(&format!("job status {job}")));
    assert_eq!(of_job("/settings")["db.password"], "********");
    assert!(!port.get(&format!("/job?id={job}")).contains("hunter2"));
    let maps = of_job("/attempts?kind=map&state=succeeded");
    assert_eq!(maps["total"], run.counter("Launched map tasks"));
    let partitions = of_job("/partitions");
    let lines = |part: &Vec<u8>| json!(part.iter().filter(|&&byte| byte == b'\n').count());
    let records = partitions["bars"].as_array().unwrap().iter().map(|bar| bar["records"].clone());
    assert_eq!(Vec::from_iter(records), Vec::from_iter(sandbox.parts("out").values().map(lines)));
    let hottest = &partitions["hot_keys"][0];
    assert_eq!((&hottest["key"], &hottest["records"]), (&json!("hot"), &json!(12)));

    let attempts = of_job("/timeline")["attempts"].as_u64().unwrap();
    assert_eq!(port.metric("jobtracker_attempts_launched_total"), attempts);
    assert_eq!(port.metric(r#"jobtracker_jobs_ended_total{outcome="succeeded"}"#), 1);
    assert_eq!(port.metric(r#"jobtracker_trackers{state="healthy"}"#), 2);
    let trackers = ["ash", "birch"].map(|name| Port::of(&sandbox, &cluster, name));
    let sum = |name: &str| trackers.iter().map(|port| port.metric(name)).sum::<u64>();
    assert_eq!(sum(r#"tasktracker_attempts_ended_total{outcome="succeeded"}"#), attempts);
    let fetched = run.counter("Reduce shuffle bytes from other trackers");
    assert_eq!(sum("tasktracker_shuffle_sent_bytes_total"), fetched as u64);
}

#[test]
fn a_secret_in_a_command_shows_in_no_setting_status_or_failure() {
    let sandbox = with_input();
    let cluster = Cluster::start(&sandbox, &["ash"]);
    let mut job = cluster.millrun("streaming -input in -output out -mapper");
    let run = Process::start(job.arg("false --password hunter2")).wait();
    let job = run.failed_saying(&["exit code 1"]).job_id();
    let port = Port::of(&sandbox, &cluster, "master");
    assert!(port.get(&format!("/job?id={job}")).contains("the mapper `********` failed"));
    for path in reports(&job, &first_map(&job)) {
        assert!(!port.get(&path).contains("hunter2"), "{path}");
    }
}

#[test]
fn a_tracker_is_unhealthy_while_it_is_sick_or_has_no_jobtracker() {
    let sandbox = Sandbox::new();
    sandbox.write_script("check", "#!/bin/sh\ncat verdict\n");
    sandbox.write("verdict", "");
    let tracker = format!("{ASH} --health-script check --health-interval 1");
    let mut cluster = Cluster::start(&sandbox, &[&tracker]);
    let port = Port::of(&sandbox, &cluster, "ash");
    let await_health = |status, body: &str| {
        wait_until(body, || {
            let answer = port.with_token("").ask("GET /health");
            (answer.status, answer.body.as_str()) == (status, body)
        });
    };
    await_health(200, "ok\n");
    sandbox.write("verdict", "ERROR the fan has stopped\n");
    await_health(503, "unhealthy\n");
    assert_eq!(port.metric("tasktracker_healthy"), 0);
    sandbox.write("verdict", "");
    await_health(200, "ok\n");
    cluster.jobtracker.kill();
    await_health(503, "unhealthy\n");
    assert_eq!(port.metric("tasktracker_connected"), 0);
}

#[test]
fn garbage_silence_and_slow_readers_starve_nobody() {
    let sandbox = with_input();
    let cluster = Cluster::start(&sandbox, &[ASH]);
    let mut random = rand_pcg::Pcg64Mcg::seed_from_u64(6);
    for daemon in ["master", "ash"] {
        let port = Port::of(&sandbox, &cluster, daemon);
        // The daemon may hang up at any point.
        let send = |bytes: &[u8]| {
            let mut stream = port.connect();
            let _ = stream.write_all(bytes);
            stream
        };
        for length in 1..100 {
            let mut garbage = vec![0; length * length];
            random.fill_bytes(&mut garbage);
            send(&garbage);
        }
        let mut status = [0; 12];
        let endless_head = format!("GET / HTTP/1.1\r\nCookie: {}", "x".repeat(64 << 10));
        send(&endless_head.as_bytes()[..64 << 10]).read_exact(&mut status).unwrap();
        assert_eq!(&status, b"HTTP/1.1 431");

        // It asks for more than the sockets hold, and reads next to nothing.
        let request = port.head("GET /nowhere", "Accept: text/html\r\n");
        let mut slow_reader = send(request.repeat(400).as_bytes());
        slow_reader.read_exact(&mut status).unwrap();
        // More than the port holds at once, so it drops the first.
        let beginnings = [&b""[..], b"GET /metrics HTTP/1.1\r\nHo"].into_iter().cycle();
        let mut idlers: Vec<_> = beginnings.take(300).map(send).collect();
        assert_eq!(idlers[0].read(&mut status).unwrap_or(0), 0);

        assert!(port.get("/metrics").ends_with("# EOF\n"));
        cluster.run(&format!("submit JOBS index in out-{daemon}")).succeeded();
        assert!(slow_reader.read(&mut status).unwrap() > 0);
    }
}

#[test]
fn a_report_holds_each_stage_and_keeps_users_text_as_text() {
    let sandbox = Sandbox::new();
    sandbox.write("in/0", format!("{MARKUP}\n").repeat(3));
    sandbox.write_script(
        "map",
        "#!/bin/sh\nwhile read -r line; do\n\
        echo \"$line\"; echo \"log $line\" >&2; echo \"reporter:counter:G,C $line,1\" >&2; done\n",
    );
    let cluster = Cluster::start(&sandbox, &["ash"]);
    let line = format!(
        "streaming -D mapreduce.job.name={MARKUP} -D api.token=hunter2 -input in -file map -mapper map \
         -reducer cat --report report.html -output"
    );
    let report = || fs::read_to_string(sandbox.path("report.html")).unwrap();
    for start in [
        Sandbox::millrun(&sandbox, &format!("{line} here")),
        cluster.millrun(&format!("{line} there")),
    ] {
        let job = Process::start(&mut { start }).wait().succeeded().job_id();
        let report = report();
        for part in [&job, "Reduce input records", "map 0: succeeded", "Partition 0: "] {
            assert!(report.contains(part), "no {part}");
        }
        for before in ["<bdi>", "log ", "C ", "\">"] {
            assert!(report.contains(&format!("{before}{ESCAPED}")), "no markup after {before}");
        }
        for part in ["<script", "hunter2", "<a href", " src=", &token(&cluster, "")] {
            assert!(!report.contains(part), "{part}");
        }
    }

    let detached = cluster.run(&format!("{line} never --detach"));
    detached.failed_saying(&["--report is written when the job ends"]);

    sandbox.run("example grep in found script --report report.html").succeeded();
    assert_eq!(report().matches("<article>").count(), 2);
}

#[test]
fn a_failed_job_has_a_report_and_a_bad_path_is_refused_before_the_job() {
    let sandbox = with_input();
    Gates::new(&sandbox).order("m0", "exit 3");
    for path in ["absent/report.html", "in", "in/0/report.html"] {
        let run = sandbox.run(&format!("submit JOBS index in out --report {path}"));
        let run = run.failed_saying(&["cannot write the report", "help:"]);
        assert!(!run.stderr.contains("Running job"));
    }
    sandbox.run("submit JOBS index in out --report=report.html").failed_saying(&["Report: "]);
    let report = fs::read_to_string(sandbox.path("report.html")).unwrap();
    assert!(report.contains("last words of m0.0") && report.contains("badge failed"));
    sandbox.assert_clean();
}
