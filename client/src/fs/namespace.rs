//! Decides which file system, and which path in it, a user's text names.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};

use super::place::Place;
use super::posix::Posix;
use super::stand_in::StandIn;
use super::system::FileSystem;

/// The names of the setting that chooses the default file system.
pub const DEFAULT_FS: [&str; 2] = ["fs.defaultFS", "fs.default.name"];

#[derive(Clone)]
pub struct Namespace {
    local: Mount,
    hdfs: Option<Mount>,
    /// Has the paths without a scheme.
    default: Mount,
}

#[derive(Clone)]
struct Mount {
    system: Rc<dyn FileSystem>,
    /// Where relative paths start.
    home: PathBuf,
}

impl Namespace {
    /// Every path is local.
    pub fn local() -> Result<Self> {
        let home = std::env::current_dir().context("cannot find the current directory")?;
        let local = Mount { system: Rc::new(Posix::default()), home };
        Ok(Self { default: local.clone(), local, hdfs: None })
    }

    /// Only `file:` URIs are local.
    pub fn with_stand_in(stand_in: StandIn) -> Result<Self> {
        let home = super::place::resolve(Path::new("/user"), hadoop_user().as_ref());
        // Someone who may only read has no home, as on HDFS.
        let _ = stand_in.mkdir(&home);
        let hdfs = Mount { system: Rc::new(stand_in), home };
        Ok(Self { default: hdfs.clone(), hdfs: Some(hdfs), ..Self::local()? })
    }

    pub fn has_hdfs(&self) -> bool {
        self.hdfs.is_some()
    }

    /// Whether `place` is a directory that a new HDFS lacks, but a stand-in has from the start.
    pub fn is_ready_made(&self, place: &Place) -> bool {
        self.hdfs.as_ref().is_some_and(|hdfs| {
            Rc::ptr_eq(&hdfs.system, &place.system)
                && (hdfs.home.starts_with(&place.path) || place.path == Path::new("/tmp"))
        })
    }

    /// The same names, except that those without a scheme are local.
    pub fn with_local_default(&self) -> Self {
        Self { default: self.local.clone(), ..self.clone() }
    }

    /// Takes the value of `-fs`, or of one of [`DEFAULT_FS`].
    pub fn set_default(&mut self, uri: &OsStr) -> Result<()> {
        self.default = match Uri::split(uri) {
            _ if uri == "local" => self.local.clone(),
            Some(parts) => self.mount(&parts, uri)?.clone(),
            None => bail!("{uri:?} is not a file system's URI\nhelp: write it as in file:///"),
        };
        Ok(())
    }

    pub fn place(&self, text: &OsStr) -> Result<Place> {
        ensure!(!text.is_empty(), "a path is empty");
        let (mount, prefix, path) = match Uri::split(text) {
            Some(uri) => (self.mount(&uri, text)?, uri.prefix(), uri.path),
            None => (&self.default, OsString::new(), Path::new(text)),
        };
        Ok(Place::new(mount.system.clone(), &mount.home, prefix, path))
    }

    fn mount(&self, uri: &Uri, text: &OsStr) -> Result<&Mount> {
        let text = text.display();
        match (uri.scheme.to_ascii_lowercase().as_slice(), &self.hdfs) {
            (b"file", _) if matches!(uri.authority, b"" | b"localhost") => Ok(&self.local),
            (b"file", _) => bail!("`{text}': Names a host\nhelp: a local URI starts with file:///"),
            (b"hdfs", Some(hdfs)) => Ok(hdfs),
            (b"hdfs", None) => bail!(
                "`{text}': Millrun has no HDFS\n\
                 help: `millrun shims` writes a `hadoop` command that keeps such paths in a directory"
            ),
            _ => bail!("`{text}': Millrun reads and writes local or mounted file systems only"),
        }
    }
}

/// `SCHEME://AUTHORITY/PATH` or `SCHEME:/PATH`. As in Hadoop, `%` is not special.
struct Uri<'a> {
    scheme: &'a [u8],
    authority: &'a [u8],
    path: &'a Path,
}

impl<'a> Uri<'a> {
    fn split(text: &'a OsStr) -> Option<Self> {
        let bytes = text.as_bytes();
        let scheme_len = bytes.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
        let (scheme, rest) = bytes.split_at(scheme_len);
        let (authority, path) = match rest {
            _ if scheme.is_empty() => return None,
            [b':', b'/', b'/', rest @ ..] => {
                rest.split_at(memchr::memchr(b'/', rest).unwrap_or(rest.len()))
            }
            [b':', b'/', ..] => (&[][..], &rest[1..]),
            _ => return None,
        };
        let path = Path::new(OsStr::from_bytes(if path.is_empty() { b"/" } else { path }));
        Some(Self { scheme, authority, path })
    }

    fn prefix(&self) -> OsString {
        OsStr::from_bytes(&[self.scheme, b"://", self.authority].concat()).into()
    }
}

/// Whose home relative paths are in. Within a task, that is whoever submitted the job.
pub fn hadoop_user() -> OsString {
    let variables = ["mapreduce_job_user_name", "HADOOP_USER_NAME"];
    let named = variables.into_iter().filter_map(std::env::var_os).find(|name| !name.is_empty());
    named
        .or_else(uzers::get_current_username)
        .unwrap_or_else(|| uzers::get_current_uid().to_string().into())
}
