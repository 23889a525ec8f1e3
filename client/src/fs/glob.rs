//! Finds what a pattern matches, in any file system.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;
use globset::Glob;

use super::namespace::Namespace;
use super::place::{Entry, Place};

/// The matches, by name. As for a job's input, a name that exists as it is written is no pattern.
pub fn expand(names: &Namespace, pattern: &OsStr) -> Result<Vec<Entry>> {
    if let Some(entry) = names.place(pattern)?.look()? {
        return Ok(vec![entry]);
    }
    let mut found = Vec::new();
    for pattern in without_braces(pattern.as_bytes()) {
        found.extend(walk(&names.place(&pattern)?)?);
    }
    found.sort_by(|a, b| a.place.path.as_os_str().cmp(b.place.path.as_os_str()));
    found.dedup_by(|a, b| a.place.path == b.place.path);
    Ok(found)
}

fn walk(pattern: &Place) -> Result<Vec<Entry>> {
    let (start, names) = pattern.steps();
    let mut found = Vec::from_iter(start.look()?);
    for name in names {
        let glob = name.to_str().filter(|name| name.contains(['*', '?', '[', '\\']));
        let mut deeper = Vec::new();
        for dir in found.iter().filter(|entry| entry.status.is_dir) {
            match (dir.place.join(name).look()?, glob) {
                (None, Some(glob)) => {
                    let matcher = Glob::new(glob)?.compile_matcher();
                    let children = dir.children()?.into_iter();
                    deeper.extend(children.filter(|child| matcher.is_match(child.place.name())));
                }
                (literal, _) => deeper.extend(literal),
            }
        }
        found = deeper;
    }
    Ok(found)
}

/// One pattern for each choice within braces. These go first, because a choice may hold a `/`.
fn without_braces(pattern: &[u8]) -> Vec<OsString> {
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
