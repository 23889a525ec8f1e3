//! Hadoop's framing of snappy and lz4. A block is its plain length, then compressed chunks, each
//! after its own length, until they add up. There is no signature, checksum or end mark.

use std::io::{self, BufRead, Cursor, ErrorKind, Read, Write};

use super::Encoder;

/// Even if it does not shrink, a block of this size fits Hadoop's default buffer of 256 KiB.
const BLOCK_BYTES: usize = 128 << 10;

/// Far above any buffer size in use. It keeps a wrong length from becoming a huge allocation.
const MAX_CHUNK_BYTES: usize = 128 << 20;

/// How chunks are compressed.
#[derive(Clone, Copy)]
pub enum Chunks {
    #[cfg(feature = "snappy")]
    Snappy,
    #[cfg(feature = "lz4")]
    Lz4,
}

impl Chunks {
    fn compress(self, plain: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            #[cfg(feature = "snappy")]
            Self::Snappy => Ok(snap::raw::Encoder::new().compress_vec(plain)?),
            #[cfg(feature = "lz4")]
            Self::Lz4 => Ok(lz4_flex::block::compress(plain)),
        }
    }

    fn decompress(self, chunk: &[u8], plain: &mut [u8]) -> io::Result<usize> {
        match self {
            #[cfg(feature = "snappy")]
            Self::Snappy => Ok(snap::raw::Decoder::new().decompress(chunk, plain)?),
            #[cfg(feature = "lz4")]
            Self::Lz4 => lz4_flex::block::decompress_into(chunk, plain).map_err(io::Error::other),
        }
    }
}

pub struct BlockDecoder<R> {
    source: R,
    chunks: Chunks,
    /// The plain bytes of the current block that are in chunks still to come.
    lacking: usize,
    chunk: Vec<u8>,
    plain: Cursor<Vec<u8>>,
}

impl<R: BufRead> BlockDecoder<R> {
    pub fn new(source: R, chunks: Chunks) -> Self {
        Self { source, chunks, lacking: 0, chunk: Vec::new(), plain: Cursor::default() }
    }

    fn read_length(&mut self) -> io::Result<usize> {
        let mut bytes = [0; 4];
        self.source.read_exact(&mut bytes)?;
        Ok(u32::from_be_bytes(bytes) as usize)
    }

    fn read_chunk(&mut self) -> io::Result<()> {
        /// Neither codec shrinks data further.
        const MAX_RATIO: usize = 255;
        let len = self.read_length()?;
        if len > MAX_CHUNK_BYTES {
            return Err(io::Error::other(format!("a chunk claims to have {len} bytes")));
        }
        self.chunk.clear();
        if (&mut self.source).take(len as u64).read_to_end(&mut self.chunk)? < len {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        self.plain.set_position(0);
        let plain = self.plain.get_mut();
        plain.resize(self.lacking.min(len * MAX_RATIO).min(MAX_CHUNK_BYTES), 0);
        let len = self.chunks.decompress(&self.chunk, plain)?;
        plain.truncate(len);
        self.lacking -= len;
        Ok(())
    }
}

impl<R: BufRead> Read for BlockDecoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.plain.fill_buf()?.is_empty() {
            if self.lacking > 0 {
                self.read_chunk()?;
            } else if self.source.fill_buf()?.is_empty() {
                break;
            } else {
                self.lacking = self.read_length()?;
            }
        }
        self.plain.read(buffer)
    }
}

pub struct BlockEncoder<W> {
    sink: W,
    chunks: Chunks,
    plain: Vec<u8>,
}

impl<W: Write> BlockEncoder<W> {
    pub fn new(sink: W, chunks: Chunks) -> Self {
        Self { sink, chunks, plain: Vec::new() }
    }

    /// An empty block, which only an empty stream has, is just its length.
    fn write_block(&mut self) -> io::Result<()> {
        let mut block = (self.plain.len() as u32).to_be_bytes().to_vec();
        if !self.plain.is_empty() {
            let chunk = self.chunks.compress(&self.plain)?;
            block.extend((chunk.len() as u32).to_be_bytes());
            block.extend(chunk);
        }
        self.plain.clear();
        self.sink.write_all(&block)
    }
}

impl<W: Write> Write for BlockEncoder<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.plain.len() == BLOCK_BYTES && !bytes.is_empty() {
            self.write_block()?;
        }
        self.plain.write(&bytes[..bytes.len().min(BLOCK_BYTES - self.plain.len())])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}

impl<W: Write> Encoder for BlockEncoder<W> {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.write_block()
    }
}
