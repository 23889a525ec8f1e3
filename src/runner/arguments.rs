//! A job's command line.

use std::ffi::OsString;

use anyhow::{Context, Result, bail};

use crate::model::GenericOptions;

pub const USAGE: &str = "\
usage: JOB [OPTIONS] INPUT... OUTPUT

  --input PATH            a file, directory or glob; may be repeated
  --output DIR            a directory that does not exist yet
  --reduces N             the number of reduce tasks (default: from the input's size)
  -D NAME=VALUE           a setting
  -files PATH[#NAME],...  files for the tasks' working directories
  --jobtracker HOST:PORT  run on a cluster, not in this process
  --secret-file FILE      the cluster's secret
  --report FILE           write the job's page as one HTML file
  --dry-run               print the splits and tasks, and run nothing
  --sample N              run on N records here, print each stage's output, and keep none
  --resume                keep the finished tasks of a run that was cut short";

/// The program's name and arguments without Millrun's own options (`-D`, `-files`, `-archives`,
/// `--jobtracker`, `--secret-file`, `--resume`), for a job that parses its command line itself.
pub fn args() -> Vec<OsString> {
    let options = GenericOptions::extract(std::env::args_os());
    options.map(|options| options.rest).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        std::process::exit(2)
    })
}

#[derive(Debug, Default)]
pub struct StandardArguments {
    pub inputs: Vec<OsString>,
    pub output: Option<OsString>,
    pub reduces: Option<u32>,
    pub wants_help: bool,
}

impl StandardArguments {
    /// If `needs_output` and no option names one, the last plain argument is the output.
    pub fn parse(args: impl IntoIterator<Item = OsString>, needs_output: bool) -> Result<Self> {
        let mut parsed = Self::default();
        let mut plain = Vec::new();
        let mut args = args.into_iter();
        while let Some(arg) = args.next() {
            let text = arg.to_str().unwrap_or_default();
            let (flag, attached) = match text.split_once('=') {
                Some((flag, value)) if flag.starts_with("--") => (flag, Some(value.into())),
                _ => (text, None),
            };
            let value = || {
                attached.or_else(|| args.next()).with_context(|| format!("{flag} needs a value"))
            };
            match flag {
                "--input" | "-input" => parsed.inputs.push(value()?),
                "--output" | "-output" => parsed.output = Some(value()?),
                "--reduces" | "-numReduceTasks" => {
                    let number = value()?.to_string_lossy().parse();
                    parsed.reduces =
                        Some(number.with_context(|| format!("{flag} takes a number"))?);
                }
                "--help" | "-h" => parsed.wants_help = true,
                "--" => plain.extend(args.by_ref()),
                _ if flag.starts_with('-') => bail!("unknown option {flag}"),
                _ => plain.push(arg),
            }
        }
        if needs_output && parsed.output.is_none() && !parsed.wants_help {
            parsed.output = Some(plain.pop().context("the job needs an input and an output")?);
        }
        parsed.inputs.extend(plain);
        Ok(parsed)
    }
}
