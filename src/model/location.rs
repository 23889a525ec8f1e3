//! Where a file or directory is, in a form that means the same on every machine.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serde::{Deserialize, Serialize};

/// An absolute path. It travels as a percent-encoded URI, so any file name survives.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Location(PathBuf);

impl Location {
    /// Resolves what a user typed: a path, or a `file:` URI. As in Hadoop, `%` is not special.
    pub fn parse(text: impl AsRef<OsStr>) -> Result<Self> {
        let path = Self::local_path(text.as_ref())?;
        let absolute = std::path::absolute(path).context("cannot find the current directory")?;
        Ok(Self(absolute.components().collect()))
    }

    /// The path that `text` names, which may still be relative.
    pub fn local_path(text: &OsStr) -> Result<&Path> {
        let bytes = text.as_bytes();
        ensure!(!bytes.is_empty(), "a path is empty");
        let scheme = bytes.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
        let path = match bytes.split_at(scheme) {
            (b"file", [b':', b'/', b'/', b'/', ..]) => &bytes[scheme + 3..],
            (b"file", [b':', b'/', next, ..]) if *next != b'/' => &bytes[scheme + 1..],
            ([_, ..], [b':', b'/', b'/', ..]) => bail!(
                "cannot use {}: Millrun reads and writes local or mounted file systems only\n\
                 help: give a path, or a URI that starts with file:///",
                text.display()
            ),
            _ => bytes,
        };
        Ok(Path::new(OsStr::from_bytes(path)))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn join(&self, name: impl AsRef<Path>) -> Self {
        Self(self.0.join(name))
    }

    /// A hidden name beside this one, and so on the same file system.
    pub fn hidden_sibling(&self, suffix: impl fmt::Display) -> Self {
        Self(self.0.with_file_name(format!(".millrun-{suffix}")))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}

impl From<Location> for String {
    fn from(location: Location) -> Self {
        const ESCAPED: &AsciiSet = &CONTROLS.add(b'%').add(b' ').add(b'#').add(b'?');
        format!("file:{}", percent_encode(location.0.as_os_str().as_bytes(), ESCAPED))
    }
}

impl TryFrom<String> for Location {
    type Error = String;

    fn try_from(uri: String) -> Result<Self, String> {
        let path = uri.strip_prefix("file:").ok_or_else(|| format!("unsupported URI {uri}"))?;
        Ok(Self(OsString::from_vec(percent_decode_str(path).collect()).into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_file_name_survives_the_trip() {
        let location = Location::parse(OsStr::from_bytes(b"/a b/100%20/\xff#?:")).unwrap();
        assert_eq!(Location::try_from(String::from(location.clone())), Ok(location));
    }

    #[test]
    fn file_uris_are_paths_and_other_schemes_are_refused() {
        for text in ["file:///a/b", "file:/a/b", "/a/./b/"] {
            assert_eq!(Location::parse(text).unwrap().to_string(), "/a/b");
        }
        assert!(Location::parse("hdfs://host/a").is_err());
    }
}
