//! Verbs that tell one thing about a path.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use anyhow::{Result, bail};

use crate::fs::call::{Call, Misuse};
use crate::fs::place::Entry;
use crate::fs::shell::Shell;
use crate::fs::{format, glob, mode};

pub fn stat(shell: &mut Shell, call: &Call) -> Result<()> {
    let (template, paths) = match call.operands {
        [first, paths @ ..] if !paths.is_empty() && first.as_encoded_bytes().contains(&b'%') => {
            (first.to_string_lossy(), paths)
        }
        paths => ("%y".into(), paths),
    };
    shell.each_match(paths, |shell, entry| {
        let (mut line, mut letters) = (OsString::new(), template.chars());
        while let Some(letter) = letters.next() {
            match letter {
                '%' => line.extend(letters.next().map(|it| field(it, &entry))),
                _ => line.push(letter.to_string()),
            }
        }
        line.push("\n");
        shell.write(&line.into_vec())
    })
}

fn field(letter: char, Entry { place, status }: &Entry) -> OsString {
    OsString::from(match letter {
        'n' => return place.name().into(),
        'a' => format!("{:o}", status.mode),
        'A' => mode::symbols(status.mode),
        'b' => status.len.to_string(),
        'F' => if status.is_dir { "directory" } else { "regular file" }.into(),
        'g' => status.group.clone(),
        // Hadoop's figure for a file that is not stored in blocks.
        'o' if status.block_bytes == 0 && status.replication > 0 => (32 << 20).to_string(),
        'o' => status.block_bytes.to_string(),
        'r' => status.replication.to_string(),
        'u' => status.owner.clone(),
        'x' => format::utc_time(status.accessed),
        'X' => format::timestamp(status.accessed).as_millisecond().to_string(),
        'y' => format::utc_time(status.modified),
        'Y' => format::timestamp(status.modified).as_millisecond().to_string(),
        other => other.into(),
    })
}

/// A pattern passes if it has matches, and they all do.
pub fn test(shell: &mut Shell, call: &Call) -> Result<()> {
    let flags = ["-e", "-d", "-f", "-s", "-z", "-r", "-w"].into_iter().filter(|it| call.has(it));
    let [flag] = flags.collect::<Vec<_>>()[..] else {
        bail!(Misuse("Give exactly one test flag".into()));
    };
    let passes = |Entry { place, status }: &Entry| match flag {
        "-d" => status.is_dir,
        "-f" => !status.is_dir,
        "-s" => status.len > 0,
        "-z" => status.len == 0,
        "-r" => place.system.allows(&place.path, false).unwrap_or(false),
        "-w" => place.system.allows(&place.path, true).unwrap_or(false),
        _ => true,
    };
    let pattern = &call.operands[0];
    // A missing path is an answer, but Hadoop also reports a pattern without a match.
    let is_pattern = pattern.as_encoded_bytes().iter().any(|byte| b"*?[{".contains(byte));
    let matches =
        if is_pattern { shell.expand(&[pattern])? } else { glob::expand(&shell.names, pattern)? };
    shell.has_failed = matches.is_empty() || !matches.iter().all(passes);
    Ok(())
}
