//! The cluster that `scripts/with-hadoop --ha` has started.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;

use crate::harness::Sandbox;

pub const HOSTS: [&str; 3] = ["127.0.0.11", "127.0.0.12", "127.0.0.13"];
pub const BLOCK_BYTES: usize = 1 << 20;

pub fn variable(name: &str) -> String {
    std::env::var(name).expect("run this with scripts/interop")
}

/// Gives a sandbox the cluster's configuration, with small blocks, plain paths that stay local, and
/// `settings`. Returns the URI of a directory that does not exist yet.
pub fn configure(sandbox: &Sandbox, settings: &[(&str, &str)]) -> String {
    let block_bytes = BLOCK_BYTES.to_string();
    let usual = [("fs.defaultFS", "file:///"), ("dfs.blocksize", &block_bytes)];
    let properties = (usual.iter().chain(settings))
        .map(|(name, value)| format!(r#"<property name="{name}" value="{value}"/>"#));
    let includes = ["core", "hdfs"].map(|part| {
        format!(r#"<xi:include href="{}/{part}-site.xml"/>"#, variable("HADOOP_CONF_DIR"))
    });
    let body: String = includes.into_iter().chain(properties).collect();
    let xmlns = r#"xmlns:xi="http://www.w3.org/2001/XInclude""#;
    sandbox.write(
        "hadoop-conf/core-site.xml",
        format!("<configuration {xmlns}>{body}</configuration>"),
    );
    format!("hdfs://test/tmp/{}", sandbox.path("").file_name().unwrap().display())
}

/// What an order prints. Its words are split at white space.
#[track_caller]
pub fn order(line: &str) -> String {
    let (printed, status) = try_order(line);
    assert_eq!(status, Some(0), "{line}: {printed}");
    printed
}

fn try_order(line: &str) -> (String, Option<u8>) {
    let mut control = UnixStream::connect(variable("HADOOP_CONTROL")).unwrap();
    control.write_all(line.split_whitespace().collect::<Vec<_>>().join("\n").as_bytes()).unwrap();
    control.shutdown(Shutdown::Write).unwrap();
    let mut answer = Vec::new();
    control.read_to_end(&mut answer).unwrap();
    let status = answer.pop();
    (String::from_utf8_lossy(&answer).into(), status)
}

/// Hadoop's own `hadoop fs`.
#[track_caller]
pub fn fs(line: &str) -> String {
    order(&format!("org.apache.hadoop.fs.FsShell {line}"))
}

/// Each block's offset and hosts, as the NameNode reports them to Hadoop's own client.
pub fn blocks(file: &str) -> Vec<(u64, Vec<String>)> {
    let block = |line: &str| {
        let (offset, hosts) = line.split_once(' ').unwrap();
        (offset.parse().unwrap(), hosts.split(' ').map(String::from).collect())
    };
    order(&format!("blocks {file}")).lines().map(block).collect()
}

/// A NameNode's `HOST:PORT`.
pub fn address(namenode: u32) -> String {
    let conf = format!("{}/hdfs-site.xml", variable("HADOOP_CONF_DIR"));
    let settings = millrun::model::conf_file::read_all([conf]).unwrap();
    settings.get(&format!("dfs.namenode.rpc-address.test.nn{namenode}")).unwrap().into()
}

/// Is mended when it is dropped, so that a test that fails leaves the cluster whole.
pub struct Fault(Vec<String>);

impl Fault {
    fn new(harm: &str, mend: &[&str]) -> Self {
        order(harm);
        Self(mend.iter().map(|&line| line.into()).collect())
    }

    pub fn dead_datanode(host: &str) -> Self {
        Self::new(&format!("stop-datanode {host}"), &[&format!("start-datanode {host}")])
    }

    pub fn safe_mode() -> Self {
        let admin = format!("org.apache.hadoop.hdfs.tools.DFSAdmin -fs hdfs://{}", address(0));
        Self::new(&format!("{admin} -safemode enter"), &[&format!("{admin} -safemode leave")])
    }

    /// The standby does not take over until it is told to.
    pub fn dead_namenode() -> Self {
        Self::new("stop-namenode 0", &["start-namenode 0", "stand-by 1", "activate 0"])
    }
}

impl Drop for Fault {
    fn drop(&mut self) {
        for (printed, status) in self.0.iter().map(|line| try_order(line)) {
            assert!(status == Some(0) || std::thread::panicking(), "{printed}");
        }
    }
}
