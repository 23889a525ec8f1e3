//! Hadoop's path patterns, in any file system.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use globset::Glob;

use super::{FileSystem, Status, ask_all};

/// `None` if nothing is at `path`.
pub fn look(system: &dyn FileSystem, path: &Path) -> io::Result<Option<Status>> {
    use ErrorKind::{InvalidFilename, NotADirectory, NotFound};
    match system.stat(path) {
        Err(cause) if matches!(cause.kind(), NotFound | NotADirectory | InvalidFilename) => {
            Ok(None)
        }
        status => status.map(Some),
    }
}

/// What an absolute pattern without braces matches, by name. A name that exists as it is written is
/// no pattern, whatever characters it has.
pub fn matches(system: &dyn FileSystem, pattern: &Path) -> io::Result<Vec<(PathBuf, Status)>> {
    let is_glob = |text: &str| text.contains(['*', '?', '[', '\\']);
    let literal = look(system, pattern)?;
    let (None, true, Some(parent), Some(name)) = (
        &literal,
        is_glob(&pattern.to_string_lossy()),
        pattern.parent(),
        pattern.iter().next_back(),
    ) else {
        return Ok(literal.map(|status| (pattern.into(), status)).into_iter().collect());
    };
    let mut dirs = matches(system, parent)?;
    dirs.retain(|(_, status)| status.is_dir);
    let glob = name.to_str().filter(|name| is_glob(name));
    let matcher = glob.map(|glob| Glob::new(glob).map(|it| it.compile_matcher()));
    let found = ask_all(&dirs, |(dir, _)| -> io::Result<_> {
        if let Some(status) = look(system, &dir.join(name))? {
            return Ok(vec![(dir.join(name), status)]);
        }
        let Some(matcher) = &matcher else { return Ok(Vec::new()) };
        let matcher = matcher.as_ref().map_err(|cause| io::Error::other(cause.clone()))?;
        let entries = sorted_entries(system, dir)?.into_iter();
        let entries = entries.filter(|(name, _)| matcher.is_match(name));
        Ok(entries.map(|(name, status)| (dir.join(name), status)).collect())
    })?;
    Ok(found.into_iter().flatten().collect())
}

pub fn sorted_entries(system: &dyn FileSystem, dir: &Path) -> io::Result<Vec<(OsString, Status)>> {
    let mut entries = system.list(dir)?;
    entries.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
    Ok(entries)
}

/// One pattern for each choice within braces. These go first, because a choice may hold a `/`.
pub fn without_braces(pattern: &[u8]) -> Vec<OsString> {
    let mut marks = outer_marks(pattern).filter(|&(_, mark)| mark != b',');
    let (Some((open, _)), Some((close, _))) = (marks.next(), marks.next()) else {
        return vec![OsStr::from_bytes(pattern).into()];
    };
    let (before, after) = (&pattern[..open], &pattern[close + 1..]);
    let choices = split_at_commas(&pattern[open + 1..close]).into_iter();
    choices.flat_map(|choice| without_braces(&[before, choice, after].concat())).collect()
}

/// Cuts a list of patterns at the commas outside braces.
pub fn split_at_commas(list: &[u8]) -> Vec<&[u8]> {
    let commas = outer_marks(list).filter(|&(_, mark)| mark == b',').map(|(at, _)| at);
    let mut start = 0;
    let piece = |end| &list[std::mem::replace(&mut start, end + 1)..end];
    commas.chain([list.len()]).map(piece).collect()
}

/// The braces and commas that are neither escaped nor within braces, with their offsets.
fn outer_marks(text: &[u8]) -> impl Iterator<Item = (usize, u8)> {
    let (mut depth, mut is_escaped) = (0, false);
    text.iter().copied().enumerate().filter(move |&(_, byte)| {
        if std::mem::take(&mut is_escaped) {
            return false;
        }
        is_escaped = byte == b'\\';
        let before = depth;
        depth += i32::from(byte == b'{') - i32::from(byte == b'}' && depth > 0);
        matches!((before, depth, byte), (0, 1, _) | (1, 0, _) | (0, 0, b','))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn braces_nest_and_may_be_escaped_or_left_open() {
        assert_eq!(without_braces(b"a,{b/c,d{e,}}f"), ["a,b/cf", "a,def", "a,df"]);
        assert_eq!(without_braces(br"}\{a,b}{c"), [r"}\{a,b}{c"]);
        assert_eq!(split_at_commas(br"a,{b,c}\,d,"), [&b"a"[..], br"{b,c}\,d", b""]);
    }
}
