//! `millrun shims`: writes a Hadoop home.

use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use millrun_storage::files;

use super::HADOOP_VERSION;
use crate::fs::StandIn;

const SCRIPTS: [&str; 4] = ["hadoop", "hdfs", "mapred", "yarn"];
/// Tells a script that may be replaced from a real Hadoop's.
const HEADER: &[u8] = b"#!/bin/sh\n# Written by `millrun shims`.\n";

#[derive(Args)]
pub struct Arguments {
    /// The Hadoop home to write
    dir: PathBuf,
    /// The directory that stands in for HDFS. A cluster's workers must see it at the same path
    /// [default: DIR/hdfs]
    #[arg(long, value_name = "DIR")]
    stand_in: Option<PathBuf>,
}

pub fn write(Arguments { dir, stand_in }: Arguments) -> Result<()> {
    let home = std::path::absolute(dir)?;
    let (bin, jars) = (home.join("bin"), home.join("share/hadoop/tools/lib"));
    for script in SCRIPTS.map(|name| bin.join(name)) {
        ensure!(
            !script.exists() || fs::read(&script).is_ok_and(|text| text.starts_with(HEADER)),
            "{} exists, and is not Millrun's\nhelp: name a new directory",
            script.display()
        );
    }
    let stand_in = std::path::absolute(stand_in.unwrap_or_else(|| home.join("hdfs")))?;
    ensure!(
        !stand_in.as_os_str().as_bytes().iter().any(|byte| b",#{}".contains(byte)),
        "a job would misread the path {}\n\
         help: name a directory without a comma, # or brace with --stand-in",
        stand_in.display()
    );
    let stand_in = StandIn::create(&stand_in)?;

    for dir in [&bin, &jars] {
        fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
    }
    let millrun = quoted(&std::env::current_exe().context("cannot find the millrun binary")?);
    let command = [b"exec ", &millrun[..], b" run-shim ", &quoted(stand_in.root())].concat();
    for name in SCRIPTS {
        let script = [HEADER, &command, format!(" {name} \"$@\"\n").as_bytes()].concat();
        write_file(&bin.join(name), &script, 0o755)?;
    }
    write_file(&jars.join(format!("hadoop-streaming-{HADOOP_VERSION}.jar")), b"", 0o644)?;

    say!("{} stands in for HDFS. To use these commands:\n", stand_in.root().display());
    say!("  export HADOOP_HOME={}", String::from_utf8_lossy(&quoted(&home)));
    say!("  export PATH=\"$HADOOP_HOME/bin:$PATH\"");
    Ok(())
}

fn write_file(path: &Path, contents: &[u8], mode: u32) -> Result<()> {
    files::replace(path, contents, false)?;
    fs::set_permissions(path, Permissions::from_mode(mode))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// As one word for the shell.
fn quoted(path: &Path) -> Vec<u8> {
    let pieces: Vec<_> = path.as_os_str().as_bytes().split(|&byte| byte == b'\'').collect();
    [b"'", &pieces.join(&br"'\''"[..])[..], b"'"].concat()
}
