//! Saves a command's words, environment and input, so that a replay can run it without Millrun.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};

use super::environment::Environment;
use crate::role::Role;

/// Names the role whose command is saved in the task's scratch directory.
pub const ENV_CAPTURE: &str = "MILLRUN_CAPTURE";

const WORDS: &str = "captured-words";
const VARIABLES: &str = "captured-variables";
const STDIN: &str = "captured-stdin";

pub struct Captured {
    pub words: Vec<OsString>,
    pub variables: Vec<(OsString, OsString)>,
    pub stdin: PathBuf,
}

impl Captured {
    /// `None` if the task has started no command in that role.
    pub fn read(scratch_dir: &Path) -> Option<Self> {
        let [words, variables] = [WORDS, VARIABLES].map(|name| read_list(&scratch_dir.join(name)));
        let variables = variables?.as_chunks().0.iter().cloned().map(Into::into).collect();
        Some(Self { words: words?, variables, stdin: scratch_dir.join(STDIN) })
    }
}

/// The words to run in place of `words`.
pub(super) fn if_asked(
    role: Role,
    words: Vec<OsString>,
    environment: &Environment,
    scratch_dir: &Path,
) -> Result<Vec<OsString>> {
    if std::env::var_os(ENV_CAPTURE).is_none_or(|asked| asked != role.name()) {
        return Ok(words);
    }
    let variables = environment.variables().flat_map(|(name, value)| [name.as_ref(), value]);
    write_list(&scratch_dir.join(VARIABLES), variables)
        .and_then(|()| write_list(&scratch_dir.join(WORDS), words.iter().map(AsRef::as_ref)))
        .context("cannot save the command")?;
    let script = match role {
        // It runs once for each bufferful, and only running it shows on which one it fails.
        Role::Combiner => r#"command -p tee "$0" | "$@""#,
        _ => r#"command -p cat > "$0""#,
    };
    let shell = ["/bin/sh".into(), "-c".into(), script.into(), scratch_dir.join(STDIN).into()];
    Ok(shell.into_iter().chain(words).collect())
}

/// Each item ends with a NUL, which none can hold.
fn write_list<'a>(path: &Path, items: impl Iterator<Item = &'a OsStr>) -> io::Result<()> {
    fs::write(path, items.flat_map(|item| [item.as_bytes(), b"\0"]).collect::<Vec<_>>().concat())
}

fn read_list(path: &Path) -> Option<Vec<OsString>> {
    let bytes = fs::read(path).ok()?;
    let items = bytes.strip_suffix(b"\0")?.split(|&byte| byte == 0);
    Some(items.map(|item| OsStr::from_bytes(item).into()).collect())
}
