//! Compression. Each codec's library is behind a Cargo feature, but its name and suffix are always
//! known, so that a build without it refuses such a file and never reads it raw.

#[cfg(feature = "bzip2")]
mod bzip2_blocks;
mod decode;
mod encode;
#[cfg(any(feature = "lz4", feature = "snappy"))]
mod hadoop_blocks;
mod pieces;

use std::path::Path;
use std::str::FromStr;
use std::{fmt, io};

#[cfg(feature = "bzip2")]
pub(crate) use bzip2_blocks::Bzip2Blocks;
pub use decode::Decoder;
pub use encode::{Compression, Encoder};
pub(crate) use pieces::{Packer, Unpacker};

/// A compression format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    Gzip,
    /// A zlib stream: Hadoop's `DefaultCodec`.
    Deflate,
    Bzip2,
    Zstd,
    /// In Hadoop's blocks. Reading also accepts the standard frames.
    Snappy,
    /// In the standard frames, which Hadoop cannot read.
    SnappyFramed,
    /// In Hadoop's blocks. Reading also accepts the standard frames.
    Lz4,
    /// In the standard frames, which the `lz4` tool reads and Hadoop does not.
    Lz4Framed,
}

struct Names {
    short: &'static str,
    suffix: &'static str,
    /// Without the package and the ending `Codec`.
    class: Option<&'static str>,
    feature: &'static str,
}

const PACKAGE: &str = "org.apache.hadoop.io.compress.";

impl Codec {
    pub const ALL: [Self; 8] = [
        Self::Gzip,
        Self::Deflate,
        Self::Bzip2,
        Self::Zstd,
        Self::Snappy,
        Self::SnappyFramed,
        Self::Lz4,
        Self::Lz4Framed,
    ];

    fn names(self) -> Names {
        let (short, suffix, class, feature) = match self {
            Self::Gzip => ("gzip", ".gz", Some("Gzip"), "gzip"),
            Self::Deflate => ("deflate", ".deflate", Some("Default"), "gzip"),
            Self::Bzip2 => ("bzip2", ".bz2", Some("BZip2"), "bzip2"),
            Self::Zstd => ("zstd", ".zst", Some("ZStandard"), "zstd"),
            Self::Snappy => ("snappy", ".snappy", Some("Snappy"), "snappy"),
            Self::SnappyFramed => ("snappy-framed", ".sz", None, "snappy"),
            Self::Lz4 => ("lz4", ".lz4", Some("Lz4"), "lz4"),
            Self::Lz4Framed => ("lz4-framed", ".lz4", None, "lz4"),
        };
        Names { short, suffix, class, feature }
    }

    /// The codec that a file's suffix names, in any case.
    pub fn of_path(path: &Path) -> Option<Self> {
        let name = path.as_os_str().as_encoded_bytes().to_ascii_lowercase();
        Self::ALL.into_iter().find(|codec| name.ends_with(codec.suffix().as_bytes()))
    }

    /// The codec whose signature starts `head`. Deflate and Hadoop's blocks have none.
    pub fn of_signature(head: &[u8]) -> Option<Self> {
        Some(match head {
            [0x1f, 0x8b, 8, ..] => Self::Gzip,
            [b'B', b'Z', b'h', b'1'..=b'9', rest @ ..]
                if rest.starts_with(b"1AY&SY") || rest.starts_with(b"\x17rE8P\x90") =>
            {
                Self::Bzip2
            }
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Self::Zstd,
            [0xff, 6, 0, 0, b's', b'N', ..] => Self::SnappyFramed,
            [4, 0x22, 0x4d, 0x18, ..] | [2, 0x21, 0x4c, 0x18, ..] => Self::Lz4Framed,
            _ => return None,
        })
    }

    /// The end of a file's name, with its dot.
    pub fn suffix(self) -> &'static str {
        self.names().suffix
    }

    /// Hadoop's class for the codec, if it has one.
    pub fn class_name(self) -> Option<String> {
        self.names().class.map(|class| format!("{PACKAGE}{class}Codec"))
    }

    /// Fails if this build leaves the codec out.
    pub fn check_built(self) -> io::Result<()> {
        let built = [
            cfg!(feature = "gzip").then_some("gzip"),
            cfg!(feature = "bzip2").then_some("bzip2"),
            cfg!(feature = "zstd").then_some("zstd"),
            cfg!(feature = "snappy").then_some("snappy"),
            cfg!(feature = "lz4").then_some("lz4"),
        ];
        if built.contains(&Some(self.names().feature)) { Ok(()) } else { Err(self.not_built()) }
    }

    pub(crate) fn not_built(self) -> io::Error {
        io::Error::other(format!(
            "this job was built without the {self} codec\n\
             help: add the feature \"{}\" to its `millrun` dependency in Cargo.toml",
            self.names().feature
        ))
    }
}

impl fmt::Display for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.names().short)
    }
}

/// Takes Hadoop's class, with or without its package, or a short name such as `gzip`.
impl FromStr for Codec {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let name = name.strip_prefix(PACKAGE).unwrap_or(name).to_ascii_lowercase();
        let name = name.strip_suffix("codec").unwrap_or(&name);
        let named = Self::ALL.into_iter().find(|codec| {
            let Names { short, class, .. } = codec.names();
            name == short || class.is_some_and(|class| class.eq_ignore_ascii_case(name))
        });
        named.ok_or_else(|| {
            let known = Self::ALL.map(|codec| codec.names().short).join(", ");
            format!("Millrun has no such codec\nhelp: use one of {known}, or Hadoop's class for it")
        })
    }
}
