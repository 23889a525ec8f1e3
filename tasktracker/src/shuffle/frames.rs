//! The answer to a fetch.
//!
//! For each map in turn it has a [`MapHeader`], after its length, and the segments. It ends early
//! after the map with which the segments reach [`ANSWER_BYTES`]. These bytes are cut into frames
//! without regard to segments, so that small ones are compressed and written together.
//!
//! A frame starts with three little-endian 32-bit numbers: its length on the wire, its length once
//! decompressed (the same if it is not LZ4), and the microseconds that the holder took to make it.

use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use lz4_flex::block;
use millrun_protocol::data::{DataConnection, sized};

/// Short answers let a reduce cut in on a prefetch, and callers take turns at a busy holder.
pub const ANSWER_BYTES: u64 = 8 << 20;

/// Stays in a core's cache through all its copies.
pub const FRAME_BYTES: usize = 256 << 10;
const HEADER_BYTES: usize = 12;

/// The most frames that go untried after one that did not shrink.
const MAX_BACK_OFF: u32 = 32;

/// Each segment's length and digest, or why they cannot be had.
pub type MapHeader = Result<Vec<(u64, u64)>, String>;

pub struct FrameWriter<'a> {
    connection: &'a mut DataConnection,
    /// Both start with room for a header.
    plain: Vec<u8>,
    packed: Vec<u8>,
    len: usize,
    /// Frames to pass over before the next try. `None` if there are to be no tries.
    until_compression: Option<u32>,
    back_off: u32,
    pub last_sent: Instant,
}

impl<'a> FrameWriter<'a> {
    pub fn new(connection: &'a mut DataConnection, compresses: bool, asked: Instant) -> Self {
        Self {
            connection,
            plain: Vec::new(),
            packed: Vec::new(),
            len: 0,
            until_compression: compresses.then_some(0),
            back_off: 1,
            last_sent: asked,
        }
    }

    /// Adds `len` bytes. `fill` gets each piece of them, with its offset.
    pub async fn put(&mut self, len: u64, mut fill: impl FnMut(u64, &mut [u8])) -> io::Result<()> {
        let mut done = 0;
        while done < len {
            if self.len == FRAME_BYTES {
                self.send().await?;
            }
            let piece = (len - done).min((FRAME_BYTES - self.len) as u64) as usize;
            let start = HEADER_BYTES + self.len;
            fill(done, &mut sized(&mut self.plain, start + piece)[start..]);
            self.len += piece;
            done += piece as u64;
        }
        Ok(())
    }

    pub async fn put_header(&mut self, header: &MapHeader) -> io::Result<()> {
        let body = bincode::serialize(header).map_err(io::Error::other)?;
        let bytes = [&(body.len() as u32).to_le_bytes(), &body[..]].concat();
        let fill = |at, to: &mut [u8]| to.copy_from_slice(&bytes[at as usize..][..to.len()]);
        self.put(bytes.len() as u64, fill).await
    }

    /// Sends what has been put. An empty frame only shows that the holder is alive.
    pub async fn send(&mut self) -> io::Result<()> {
        let frame = match self.compress() {
            Some(len) => &mut self.packed[..HEADER_BYTES + len],
            None => sized(&mut self.plain, HEADER_BYTES + self.len),
        };
        let work = self.last_sent.elapsed().as_micros().try_into().unwrap_or(u32::MAX);
        let header =
            [(frame.len() - HEADER_BYTES) as u32, std::mem::take(&mut self.len) as u32, work];
        frame[..HEADER_BYTES].copy_from_slice(header.map(u32::to_le_bytes).as_flattened());
        self.connection.send_now(frame).await?;
        self.last_sent = Instant::now();
        Ok(())
    }

    /// The length in `packed`, if that saves an eighth.
    fn compress(&mut self) -> Option<usize> {
        let wait = self.until_compression.as_mut().filter(|_| self.len > 0)?;
        if *wait > 0 {
            *wait -= 1;
            return None;
        }
        let room = HEADER_BYTES + block::get_maximum_output_size(self.len);
        let to = &mut sized(&mut self.packed, room)[HEADER_BYTES..];
        let len = block::compress_into(&self.plain[HEADER_BYTES..][..self.len], to).ok();
        let len = len.filter(|&len| len < self.len - self.len / 8);
        (*wait, self.back_off) = match len {
            Some(_) => (0, 1),
            None => (self.back_off, MAX_BACK_OFF.min(self.back_off * 4)),
        };
        len
    }
}

pub struct FrameReader<'a> {
    connection: &'a mut DataConnection,
    plain: Vec<u8>,
    packed: Vec<u8>,
    unread: std::ops::Range<usize>,
    pub wire_bytes: u64,
    waited: Duration,
    holder_worked: Duration,
}

impl<'a> FrameReader<'a> {
    pub fn new(connection: &'a mut DataConnection) -> Self {
        let (plain, packed, waited, holder_worked) = Default::default();
        Self { connection, plain, packed, unread: 0..0, wire_bytes: 0, waited, holder_worked }
    }

    /// The wait for frames that the holder's own work does not explain.
    pub fn network_time(&self) -> Duration {
        self.waited.saturating_sub(self.holder_worked)
    }

    /// How many bytes are left of the current frame.
    pub fn rest_of_frame(&self) -> u64 {
        self.unread.len() as u64
    }

    /// At least one byte, and at most `most`.
    pub async fn take(&mut self, most: u64) -> io::Result<&[u8]> {
        while self.unread.is_empty() {
            self.receive().await?;
        }
        let start = self.unread.start;
        self.unread.start += most.min(self.unread.len() as u64) as usize;
        Ok(&self.plain[start..self.unread.start])
    }

    pub async fn take_header(&mut self) -> io::Result<MapHeader> {
        let len = self.take_exactly(4).await?.try_into().map_err(|_| garbled())?;
        let body = self.take_exactly(u32::from_le_bytes(len) as usize).await?;
        bincode::deserialize(&body).map_err(io::Error::other)
    }

    async fn take_exactly(&mut self, len: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while bytes.len() < len {
            bytes.extend_from_slice(self.take((len - bytes.len()) as u64).await?);
        }
        Ok(bytes)
    }

    async fn receive(&mut self) -> io::Result<()> {
        let (started, mut header) = (Instant::now(), [[0; 4]; 3]);
        self.connection.receive_bytes(header.as_flattened_mut()).await?;
        let [stored, len, work] = header.map(|field| u32::from_le_bytes(field) as usize);
        if stored > len || len > FRAME_BYTES {
            return Err(garbled());
        }
        let to = if stored < len { &mut self.packed } else { &mut self.plain };
        self.connection.receive_bytes(sized(to, stored)).await?;
        self.waited += started.elapsed();
        self.holder_worked += Duration::from_micros(work as u64);
        self.wire_bytes += (HEADER_BYTES + stored) as u64;
        if stored < len {
            let unpacked =
                block::decompress_into(&self.packed[..stored], sized(&mut self.plain, len));
            unpacked.ok().filter(|&unpacked| unpacked == len).ok_or_else(garbled)?;
        }
        self.unread = 0..len;
        Ok(())
    }
}

pub fn garbled() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "its answer makes no sense")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the bytes on the wire.
    async fn round_trip(bytes: &[u8], compresses: bool) -> u64 {
        let (near, far) = tokio::io::duplex(10_000);
        let [mut near, mut far] = [near, far].map(|end| DataConnection::new(Box::new(end)));
        let header: MapHeader = Ok(vec![(bytes.len() as u64, 7)]);
        let sending = async {
            let mut writer = FrameWriter::new(&mut near, compresses, Instant::now());
            writer.send().await.unwrap();
            let fill = |at, to: &mut [u8]| to.copy_from_slice(&bytes[at as usize..][..to.len()]);
            writer.put(bytes.len() as u64, fill).await.unwrap();
            writer.put_header(&header).await.unwrap();
            writer.send().await.unwrap();
        };
        let receiving = async {
            let mut reader = FrameReader::new(&mut far);
            assert!(reader.take_exactly(bytes.len()).await.unwrap() == bytes);
            assert_eq!(reader.take_header().await.unwrap(), header);
            reader.wire_bytes
        };
        tokio::join!(sending, receiving).1
    }

    #[tokio::test]
    async fn bytes_arrive_whole_and_shrink_only_if_asked_and_able() {
        let mut noise = vec![0; 3 * FRAME_BYTES];
        getrandom::fill(&mut noise).unwrap();
        let mixed = [noise.clone(), b"millrun ".repeat(FRAME_BYTES * 2)].concat();
        for len in [0, 1, FRAME_BYTES - 5, FRAME_BYTES, FRAME_BYTES + 1, noise.len()] {
            let plain = round_trip(&noise[..len], false).await;
            assert!((len as u64..len as u64 + 100).contains(&plain));
            assert!(round_trip(&noise[..len], true).await <= plain);
        }
        assert!(round_trip(&mixed, false).await > mixed.len() as u64);
        assert!(round_trip(&mixed, true).await < mixed.len() as u64 / 2, "it tries again");
    }
}
