//! Where a file or directory is, in a form that means the same on every machine.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serde::{Deserialize, Serialize};

use super::settings::{DEFAULT_FS, Settings, USER_NAME};

/// An absolute path in a file system. It travels as a percent-encoded URI, so any name survives.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Location {
    store: Store,
    path: PathBuf,
}

/// A file system.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Store {
    Local,
    /// A NameNode as `HOST:PORT`, or a name service. Empty for the one that is configured.
    Hdfs(String),
    /// A bucket.
    S3(String),
}

impl Location {
    /// Resolves a URI or a local path, as a user types it. As in Hadoop, `%` is not special.
    pub fn parse(text: impl AsRef<OsStr>) -> Result<Self> {
        let text = text.as_ref();
        ensure!(!text.is_empty(), "a path is empty");
        let (store, path) = split_uri(text)?.unwrap_or((Store::Local, Path::new(text)));
        if store != Store::Local {
            return Ok(Self::remote(store, path));
        }
        let absolute = std::path::absolute(path).context("cannot find the current directory")?;
        Ok(Self { store, path: absolute.components().collect() })
    }

    /// As [`Self::parse`], but a plain path is in the file system that `fs.defaultFS` names.
    pub fn resolve(text: impl AsRef<OsStr>, settings: &Settings) -> Result<Self> {
        let text = text.as_ref();
        if text.is_empty() || split_uri(text)?.is_some() {
            return Self::parse(text)?.qualified(settings);
        }
        Ok(match default_store(settings)? {
            Store::Local => Self::parse(text)?,
            store => {
                let user = settings.get(USER_NAME).map_or_else(crate::sys::user_name, String::from);
                Self::remote(store, &Path::new("/user").join(user).join(text))
            }
        })
    }

    /// Names the NameNode of an `hdfs:///` location, since other machines may be set up otherwise.
    pub fn qualified(self, settings: &Settings) -> Result<Self> {
        if self.store != Store::Hdfs(String::new()) {
            return Ok(self);
        }
        match default_store(settings)? {
            Store::Hdfs(name) if !name.is_empty() => Ok(Self { store: Store::Hdfs(name), ..self }),
            _ => bail!(
                "{self} names no NameNode, and {DEFAULT_FS} is not an HDFS\n\
                 help: set HADOOP_CONF_DIR, or write hdfs://HOST:PORT/PATH"
            ),
        }
    }

    /// Such a file system has no links, so `..` can be taken at its word.
    fn remote(store: Store, written: &Path) -> Self {
        let mut path = PathBuf::from("/");
        for part in written.components() {
            match part {
                Component::Normal(name) => path.push(name),
                Component::ParentDir => _ = path.pop(),
                _ => {}
            }
        }
        Self { store, path }
    }

    pub fn root_of(store: Store) -> Self {
        Self { store, path: "/".into() }
    }

    pub fn local_root() -> Self {
        Self::root_of(Store::Local)
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn is_local(&self) -> bool {
        self.store == Store::Local
    }

    /// The path within its file system.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The path on this machine, unless the file is elsewhere.
    pub fn local_path(&self) -> Option<&Path> {
        self.is_local().then_some(&self.path)
    }

    /// Another absolute path in the same file system.
    pub fn with_path(&self, path: impl Into<PathBuf>) -> Self {
        Self { store: self.store.clone(), path: path.into() }
    }

    pub fn join(&self, name: impl AsRef<Path>) -> Self {
        self.with_path(self.path.join(name))
    }

    /// A hidden name beside this one, and so on the same file system.
    pub fn hidden_sibling(&self, suffix: impl fmt::Display) -> Self {
        self.with_path(self.path.with_file_name(format!(".millrun-{suffix}")))
    }

    /// As Hadoop prints it, and as [`Self::parse`] reads it: with a scheme, and nothing escaped.
    pub fn uri(&self) -> OsString {
        [self.store.to_string().as_ref(), self.path.as_os_str()].into_iter().collect()
    }
}

fn default_store(settings: &Settings) -> Result<Store> {
    let uri = settings.get(DEFAULT_FS).map(str::trim).filter(|&uri| uri != "local");
    let Some(uri) = uri else { return Ok(Store::Local) };
    let (store, _) = (split_uri(uri.as_ref())?).with_context(|| {
        format!("{uri:?} is not a file system\nhelp: write it as in hdfs://HOST:PORT or file:///")
    })?;
    Ok(store)
}

/// `None` for a plain path, which may have a colon in it too.
pub fn split_uri(text: &OsStr) -> Result<Option<(Store, &Path)>> {
    let bytes = text.as_bytes();
    let (scheme, rest) =
        bytes.split_at(bytes.iter().take_while(|it| it.is_ascii_alphanumeric()).count());
    let (authority, path) = match (scheme, rest) {
        ([_, ..], [b':', b'/', b'/', rest @ ..]) => {
            rest.split_at(memchr::memchr(b'/', rest).unwrap_or(rest.len()))
        }
        (b"file" | b"hdfs", [b':', b'/', ..]) => (&[][..], &rest[1..]),
        _ => return Ok(None),
    };
    // Before any message shows the text.
    ensure!(
        !(authority.contains(&b'@') || scheme.starts_with(b"s3") && authority.contains(&b':')),
        "a URI holds credentials, which Millrun would store and show\n\
         help: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY instead"
    );
    let authority = String::from_utf8_lossy(authority).into_owned();
    let store = match (&*scheme.to_ascii_lowercase(), &*authority) {
        (b"file", "" | "localhost") => Store::Local,
        (b"hdfs", _) => Store::Hdfs(authority),
        (b"s3" | b"s3a" | b"s3n", bucket) if !bucket.is_empty() => Store::S3(authority),
        _ => bail!(
            "cannot use {}\nhelp: give a path, file:///PATH, hdfs://NAMENODE/PATH or s3://BUCKET/PATH",
            text.display()
        ),
    };
    Ok(Some((store, Path::new(OsStr::from_bytes(if path.is_empty() { b"/" } else { path })))))
}

/// What comes before the path in a URI.
impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local => f.write_str("file:"),
            Self::Hdfs(name) => write!(f, "hdfs://{name}"),
            Self::S3(bucket) => write!(f, "s3://{bucket}"),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_local() { self.path.display().fmt(f) } else { self.uri().display().fmt(f) }
    }
}

impl From<Location> for String {
    fn from(Location { store, path }: Location) -> Self {
        const ESCAPED: &AsciiSet = &CONTROLS.add(b'%').add(b' ').add(b'#').add(b'?');
        format!("{store}{}", percent_encode(path.as_os_str().as_bytes(), ESCAPED))
    }
}

impl TryFrom<String> for Location {
    type Error = anyhow::Error;

    fn try_from(uri: String) -> Result<Self> {
        let uri = OsString::from_vec(percent_decode_str(&uri).collect());
        let (store, path) = split_uri(&uri)?.with_context(|| format!("{uri:?} is not a URI"))?;
        Ok(Self { store, path: path.into() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_file_name_survives_the_trip() {
        for store in [&b""[..], b"hdfs://host:1", b"s3://bucket"] {
            let text = OsString::from_vec([store, b"/a b/100%20/\xff#?:@"].concat());
            let location = Location::parse(text).unwrap();
            assert_eq!(Location::try_from(String::from(location.clone())).unwrap(), location);
        }
    }

    #[test]
    fn each_spelling_of_a_place_is_one_location() {
        let mut settings = Settings::default();
        settings.set("fs.default.name", "hdfs://nn:1/");
        settings.set(USER_NAME, "ada");
        let places = [
            ("file:///a/b file:/a/./b/ file://localhost/a/b", "/a/b"),
            ("s3://b/k s3a://b//k/ s3n://b/x/../k", "s3://b/k"),
            (
                "x ../ada/x /user/ada/x hdfs:/user/ada/x hdfs:///user/ada/x",
                "hdfs://nn:1/user/ada/x",
            ),
        ];
        for (spellings, place) in places {
            for text in spellings.split(' ') {
                assert_eq!(Location::resolve(text, &settings).unwrap().to_string(), place);
            }
        }
    }

    #[test]
    fn what_names_no_place_is_refused_without_showing_secrets() {
        for text in
            ["", "ftp://host/a", "file://host/a", "hdfs:///a", "s3:///a", "s3n://id:KEY/x@b/a"]
        {
            let error = Location::resolve(text, &Settings::default()).unwrap_err();
            assert!(!error.to_string().contains("KEY/"), "{error}");
        }
    }
}
