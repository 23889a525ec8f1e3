//! Decompresses a stream to its end, and tells damage from a failure to read.

use std::cell::Cell;
use std::io::{self, BufRead, Read};
use std::rc::Rc;

use super::Codec;
#[cfg(any(feature = "lz4", feature = "snappy"))]
use super::hadoop_blocks::{BlockDecoder, Chunks};
use crate::scanner::Corrupt;

/// The bytes that a compressed stream holds. Streams that follow one another read as one.
pub struct Decoder<'a> {
    codec: Codec,
    decoded: Box<dyn Read + 'a>,
    gauge: Rc<Gauge>,
}

/// What has happened to a source that a library now owns.
#[derive(Default)]
struct Gauge {
    consumed: Cell<u64>,
    failed: Cell<bool>,
}

struct Gauged<R> {
    source: R,
    gauge: Rc<Gauge>,
}

/// The libraries' state, for one decoder after another to use.
#[derive(Default)]
pub(super) struct Contexts {
    #[cfg(feature = "gzip")]
    zlib: Option<flate2::Decompress>,
    #[cfg(feature = "zstd")]
    zstd: Option<zstd::zstd_safe::DCtx<'static>>,
}

impl<'a> Decoder<'a> {
    pub fn new(codec: Codec, source: impl BufRead + 'a) -> io::Result<Self> {
        Self::reusing(None, codec, source)
    }

    pub(super) fn reusing(
        contexts: Option<&'a mut Contexts>,
        codec: Codec,
        mut source: impl BufRead + 'a,
    ) -> io::Result<Self> {
        let codec = codec.variant(source.fill_buf()?)?;
        let gauge = Rc::new(Gauge::default());
        let decoded = open(codec, contexts, Gauged { source, gauge: gauge.clone() })?;
        Ok(Self { codec, decoded, gauge })
    }
}

#[allow(unused_variables, reason = "in a build without codecs")]
fn open<'a>(
    codec: Codec,
    contexts: Option<&'a mut Contexts>,
    source: impl BufRead + 'a,
) -> io::Result<Box<dyn Read + 'a>> {
    match codec {
        #[cfg(feature = "gzip")]
        Codec::Gzip => Ok(Box::new(flate2::bufread::MultiGzDecoder::new(source))),
        #[cfg(feature = "gzip")]
        Codec::Deflate => {
            let fresh = || flate2::Decompress::new(true);
            Ok(match contexts.map(|it| it.zlib.get_or_insert_with(fresh)) {
                Some(state) => {
                    state.reset(true);
                    Box::new(ZlibStreams { source, state, ended: false })
                }
                None => Box::new(ZlibStreams { source, state: fresh(), ended: false }),
            })
        }
        #[cfg(feature = "bzip2")]
        Codec::Bzip2 => Ok(Box::new(bzip2::bufread::MultiBzDecoder::new(source))),
        #[cfg(feature = "zstd")]
        Codec::Zstd => Ok(Box::new(match contexts {
            Some(it) => zstd::Decoder::with_context(source, it.zstd.get_or_insert_default()),
            None => zstd::Decoder::with_buffer(source)?,
        })),
        #[cfg(feature = "snappy")]
        Codec::Snappy => Ok(Box::new(BlockDecoder::new(source, Chunks::Snappy))),
        #[cfg(feature = "snappy")]
        Codec::SnappyFramed => Ok(Box::new(snap::read::FrameDecoder::new(source))),
        #[cfg(feature = "lz4")]
        Codec::Lz4 => Ok(Box::new(BlockDecoder::new(source, Chunks::Lz4))),
        #[cfg(feature = "lz4")]
        Codec::Lz4Framed => Ok(Box::new(Lz4Frames(lz4_flex::frame::FrameDecoder::new(source)))),
        #[allow(unreachable_patterns, reason = "in a build with every codec")]
        _ => Err(codec.not_built()),
    }
}

impl Read for Decoder<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if buffer.is_empty() {
            return Ok(0);
        }
        self.decoded.read(buffer).map_err(|cause| match self.gauge.failed.take() {
            true => cause,
            false => self.codec.damaged(self.gauge.consumed.get(), cause),
        })
    }
}

impl Codec {
    /// The framing of this codec that starts with `head`. Fails if another codec does.
    pub(crate) fn variant(self, head: &[u8]) -> io::Result<Self> {
        match (self, Self::of_signature(head)) {
            (Self::Snappy, Some(Self::SnappyFramed)) => Ok(Self::SnappyFramed),
            (Self::Lz4, Some(Self::Lz4Framed)) => Ok(Self::Lz4Framed),
            (_, Some(actual)) if actual != self => Err(Corrupt::with_remedy(
                format_args!("byte 0 starts {actual} data, where {self} is expected"),
                format_args!("end the file's name in {}", actual.suffix()),
            )),
            _ => Ok(self),
        }
    }

    pub(super) fn damaged(self, offset: u64, cause: io::Error) -> io::Error {
        let cause = match cause.kind() {
            io::ErrorKind::UnexpectedEof => "it is cut short".to_owned(),
            _ => cause.to_string(),
        };
        Corrupt::with_remedy(
            format_args!("not valid {self} data near byte {offset}: {cause}"),
            format_args!("replace the file with a sound copy, or rename it if it is not {self}"),
        )
    }
}

impl<R: BufRead> BufRead for Gauged<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.source.fill_buf().inspect_err(|_| self.gauge.failed.set(true))
    }

    fn consume(&mut self, len: usize) {
        self.gauge.consumed.update(|consumed| consumed + len as u64);
        self.source.consume(len);
    }
}

impl<R: BufRead> Read for Gauged<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.fill_buf()?.read(buffer)?;
        self.consume(len);
        Ok(len)
    }
}

/// flate2's own reader stops after the first stream.
#[cfg(feature = "gzip")]
struct ZlibStreams<R, S> {
    source: R,
    state: S,
    ended: bool,
}

#[cfg(feature = "gzip")]
impl<R: BufRead, S: std::borrow::BorrowMut<flate2::Decompress>> Read for ZlibStreams<R, S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let state = self.state.borrow_mut();
        loop {
            let input = self.source.fill_buf()?;
            let exhausted = input.is_empty();
            if self.ended && exhausted {
                return Ok(0);
            } else if self.ended {
                state.reset(true);
            }
            let (read, written) = (state.total_in(), state.total_out());
            let status = state.decompress(input, buffer, flate2::FlushDecompress::None);
            self.source.consume((state.total_in() - read) as usize);
            self.ended = status? == flate2::Status::StreamEnd;
            match (state.total_out() - written) as usize {
                0 if exhausted && !self.ended => return Err(io::ErrorKind::UnexpectedEof.into()),
                0 => {}
                len => return Ok(len),
            }
        }
    }
}

/// lz4_flex reports an end after each frame.
#[cfg(feature = "lz4")]
struct Lz4Frames<R: Read>(lz4_flex::frame::FrameDecoder<R>);

#[cfg(feature = "lz4")]
impl<R: BufRead> Read for Lz4Frames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let exhausted = self.0.get_mut().fill_buf()?.is_empty();
            match self.0.read(buffer)? {
                0 if !exhausted => {}
                len => return Ok(len),
            }
        }
    }
}
