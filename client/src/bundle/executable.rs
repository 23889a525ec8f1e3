//! Tells what a job's program needs, without running it.

use std::env::consts::{ARCH, OS};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use millrun::runner::protocol::{GREETING, VERSION};
use object::{Architecture, BinaryFormat, Object};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Needs {
    /// Of the runner protocol.
    protocol: u32,
    os: String,
    arch: String,
}

impl Needs {
    pub fn of(program: &Path) -> Result<Self> {
        let shown = program.display();
        let bytes = std::fs::read(program).map_err(|cause| {
            anyhow::anyhow!("cannot read the program {shown}: {cause}\nhelp: build it first")
        })?;
        Self::read(&bytes).with_context(|| {
            format!(
                "{shown} is not a program built with the millrun crate\n\
                 help: run scripts and other programs with `millrun streaming`, or name them as \
                 mapper and reducer in a bundle"
            )
        })
    }

    fn read(bytes: &[u8]) -> Option<Self> {
        let executable = object::File::parse(bytes).ok()?;
        let mark = GREETING.trim_end_matches(|it: char| it == '\n' || it.is_ascii_digit());
        let protocol = memchr::memmem::find_iter(bytes, mark).find_map(|at| {
            let digits = bytes[at + mark.len()..].split(|&byte| byte == b'\n').next()?;
            str::from_utf8(digits).ok()?.parse().ok()
        })?;
        let os = if executable.format() == BinaryFormat::MachO { "macos" } else { "linux" };
        let arch = match executable.architecture() {
            Architecture::I386 => "x86".into(),
            other => format!("{other:?}").to_lowercase(),
        };
        Some(Self { protocol, os: os.into(), arch })
    }

    /// The client runs the program too, to plan the job.
    pub fn check(&self) -> Result<()> {
        let Self { protocol, os, arch } = self;
        ensure!(
            *protocol == VERSION,
            "the program speaks version {protocol} of the runner protocol, and this millrun \
             version {VERSION}\nhelp: build it against this release of the millrun crate"
        );
        ensure!(
            (os.as_str(), arch.as_str()) == (OS, ARCH),
            "the program is built for {os} on {arch}, and this machine runs {OS} on {ARCH}\n\
             help: build it for the cluster's machines, and submit it from one like them"
        );
        Ok(())
    }
}
