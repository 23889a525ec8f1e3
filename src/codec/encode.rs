//! Compresses a stream. The bytes depend on the data and the settings alone.

use std::io::{self, Write};

use anyhow::{Context, Result};

use super::Codec;
#[cfg(any(feature = "lz4", feature = "snappy"))]
use super::hadoop_blocks::{BlockEncoder, Chunks};
use crate::model::{Settings, settings};

/// A codec, and how hard it tries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Compression {
    codec: Codec,
    pub(super) level: u32,
}

/// A stream that is whole only once it has been finished.
pub trait Encoder: Write {
    fn finish(self: Box<Self>) -> io::Result<()>;
}

impl Compression {
    /// `codec`, at the level that Hadoop's setting for it gives.
    pub fn new(codec: Codec, settings: &Settings) -> Result<Self> {
        codec.check_built()?;
        let level = match codec {
            Codec::Gzip | Codec::Deflate => zlib_level(settings)?,
            Codec::Bzip2 => settings.number(settings::BZIP2_BLOCK_SIZE, 1..=9)?.unwrap_or(9),
            Codec::Zstd => settings.number(settings::ZSTD_LEVEL, 0..=22)?.unwrap_or(3),
            _ => 0,
        };
        Ok(Self { codec, level: level as u32 })
    }

    /// What the settings ask for a job's output.
    pub fn of_output(settings: &Settings) -> Result<Option<Self>> {
        if settings.flag(settings::COMPRESS_OUTPUT)? != Some(true) {
            return Ok(None);
        }
        let codec = settings.parse(settings::OUTPUT_CODEC)?.unwrap_or(Codec::Deflate);
        Self::new(codec, settings).map(Some)
    }

    pub fn codec(self) -> Codec {
        self.codec
    }

    pub fn encoder<'a>(
        self,
        #[allow(unused_variables, reason = "in a build without codecs")] sink: impl Write + 'a,
    ) -> io::Result<Box<dyn Encoder + 'a>> {
        #[cfg(feature = "gzip")]
        use flate2::write::{GzEncoder, ZlibEncoder};
        match self.codec {
            #[cfg(feature = "gzip")]
            Codec::Gzip => Ok(Box::new(GzEncoder::new(sink, flate2::Compression::new(self.level)))),
            #[cfg(feature = "gzip")]
            Codec::Deflate => {
                Ok(Box::new(ZlibEncoder::new(sink, flate2::Compression::new(self.level))))
            }
            #[cfg(feature = "bzip2")]
            Codec::Bzip2 => {
                let level = bzip2::Compression::new(self.level);
                Ok(Box::new(bzip2::write::BzEncoder::new(sink, level)))
            }
            #[cfg(feature = "zstd")]
            Codec::Zstd => {
                let mut encoder = zstd::Encoder::new(sink, self.level as i32)?;
                encoder.include_checksum(true)?;
                Ok(Box::new(encoder))
            }
            #[cfg(feature = "snappy")]
            Codec::Snappy => Ok(Box::new(BlockEncoder::new(sink, Chunks::Snappy))),
            #[cfg(feature = "snappy")]
            Codec::SnappyFramed => Ok(Box::new(snap::write::FrameEncoder::new(sink))),
            #[cfg(feature = "lz4")]
            Codec::Lz4 => Ok(Box::new(BlockEncoder::new(sink, Chunks::Lz4))),
            #[cfg(feature = "lz4")]
            Codec::Lz4Framed => {
                use lz4_flex::frame::{BlockSize, FrameEncoder, FrameInfo};
                let frame = FrameInfo::new().block_size(BlockSize::Max256KB).content_checksum(true);
                Ok(Box::new(FrameEncoder::with_frame_info(frame, sink)))
            }
            #[allow(unreachable_patterns, reason = "in a build with every codec")]
            codec => Err(codec.not_built()),
        }
    }

    /// Appends `bytes` to `sink` as a whole stream.
    pub fn compress(self, bytes: &[u8], sink: impl Write) -> io::Result<()> {
        let mut encoder = self.encoder(sink)?;
        encoder.write_all(bytes)?;
        encoder.finish()
    }
}

/// Hadoop spells these levels out.
fn zlib_level(settings: &Settings) -> Result<u64> {
    const LEVELS: [&str; 10] = [
        "NO_COMPRESSION",
        "BEST_SPEED",
        "TWO",
        "THREE",
        "FOUR",
        "FIVE",
        "SIX",
        "SEVEN",
        "EIGHT",
        "BEST_COMPRESSION",
    ];
    let name = match settings.get(settings::ZLIB_LEVEL).map(str::trim) {
        None | Some("DEFAULT_COMPRESSION") => "SIX",
        Some(name) => name,
    };
    let level = (0..10).find(|&level| name == LEVELS[level as usize] || name.parse() == Ok(level));
    level.with_context(|| {
        format!(
            "setting {} is {name:?}: use 0 to 9, or {}",
            settings::ZLIB_LEVEL,
            LEVELS.join(", ")
        )
    })
}

macro_rules! encoders {
    ($($feature:literal: $ty:ty => |$this:ident| $finish:expr;)*) => {$(
        #[cfg(feature = $feature)]
        impl<W: Write> Encoder for $ty {
            fn finish(self: Box<Self>) -> io::Result<()> {
                let $this = *self;
                $finish?;
                Ok(())
            }
        }
    )*};
}

encoders! {
    "gzip": flate2::write::GzEncoder<W> => |this| this.finish();
    "gzip": flate2::write::ZlibEncoder<W> => |this| this.finish();
    "bzip2": bzip2::write::BzEncoder<W> => |this| this.finish();
    "zstd": zstd::Encoder<'_, W> => |this| this.finish();
    "snappy": snap::write::FrameEncoder<W> => |this| this.into_inner().map_err(|e| e.into_error());
    "lz4": lz4_flex::frame::FrameEncoder<W> => |this| this.finish();
}
