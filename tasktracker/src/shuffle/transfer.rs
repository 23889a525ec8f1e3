//! One request to a holder, from the connection to the shelves. It blocks on files.

use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::Duration;

use millrun::runner::protocol::Extent;
use millrun_protocol::data::{DataConnection, FetchRequest, TrackerRequest, TransferError};
use millrun_protocol::job::JobBrief;
use millrun_protocol::locations::{MapAttempt, Peer};
use millrun_protocol::net::Endpoint;

use super::copies::{Copied, CopyFile, Shelf};
use super::frames::{ANSWER_BYTES, FRAME_BYTES, FrameReader, garbled};
use crate::site::Site;

pub const MAPS_IN_A_REQUEST: usize = 512;

pub struct Transfer<'a> {
    pub site: &'a Site,
    pub job: &'a JobBrief,
    pub from: &'a Peer,
    /// In the order of their partitions.
    pub shelves: &'a [Arc<Shelf>],
    /// The most that may be written.
    pub room: u64,
    /// Whether a faster link would end the job sooner. If not, compression only takes CPU from it.
    pub is_urgent: bool,
}

/// For each map that was answered, its copy for each shelf, or why it cannot be had.
type Answers = Vec<Result<Vec<Extent>, String>>;

/// What became of the first few maps that were asked for, and what ended it early.
pub struct Delivery {
    pub maps: Vec<Result<(), String>>,
    pub wire_bytes: u64,
    pub outcome: Result<(), TransferError>,
}

impl Transfer<'_> {
    pub async fn fetch(&self, maps: &[MapAttempt]) -> Delivery {
        let maps = &maps[..maps.len().min(MAPS_IN_A_REQUEST)];
        let (mut answers, mut wire_bytes) = (Answers::new(), 0);
        let mut idle = self.site.shuffle.pool.take(self.from.tracker);
        let outcome = loop {
            let may_be_stale = idle.is_some();
            match self.ask(idle.take(), maps, &mut answers, &mut wire_bytes).await {
                Err(TransferError::Network(cause))
                    if may_be_stale && wire_bytes == 0 && cause.kind() != ErrorKind::TimedOut => {}
                outcome => break outcome,
            }
        };
        self.shelve(maps, &answers, wire_bytes);
        Delivery {
            maps: answers.into_iter().map(|answer| answer.map(drop)).collect(),
            wire_bytes,
            outcome,
        }
    }

    async fn ask(
        &self,
        idle: Option<DataConnection>,
        maps: &[MapAttempt],
        answers: &mut Answers,
        wire_bytes: &mut u64,
    ) -> Result<(), TransferError> {
        let (shuffle, policy) = (&self.site.shuffle, &self.job.policy);
        let mut connection = match idle {
            Some(connection) => connection,
            None => self.connect().await?,
        };
        connection.patience = Duration::from_millis(policy.shuffle_timeout_ms);
        // Within a host only the CPU can be the limit, however long the waits are.
        let is_far = !shuffle.is_on_host_of(&self.from.shuffle_address);
        let request = FetchRequest {
            job: self.job.id,
            maps: maps.to_vec(),
            partitions: self.shelves.iter().map(|shelf| shelf.partition).collect(),
            compresses: policy
                .compresses_shuffle
                .unwrap_or(is_far && self.is_urgent && shuffle.gauge.is_slow()),
            patience: connection.patience,
        };
        connection.send(&TrackerRequest::Fetch(request)).await?;
        connection.flush().await?;
        let mut frames = FrameReader::new(&mut connection);
        let outcome = self.receive(&mut frames, maps.len(), answers).await;
        *wire_bytes = frames.wire_bytes;
        outcome?;
        if is_far {
            shuffle.gauge.note_answer(frames.wire_bytes, frames.network_time());
        }
        shuffle.pool.keep(self.from.tracker, connection);
        Ok(())
    }

    async fn connect(&self) -> io::Result<DataConnection> {
        let credentials =
            self.site.config.jobtracker.credentials().ok_or(ErrorKind::NotConnected)?;
        let endpoint = Endpoint::Remote { address: self.from.shuffle_address.clone(), credentials };
        DataConnection::open(&endpoint).await.map_err(io::Error::other)
    }

    async fn receive(
        &self,
        frames: &mut FrameReader<'_>,
        maps: usize,
        answers: &mut Answers,
    ) -> Result<(), TransferError> {
        let mut received = 0;
        while answers.len() < maps && received < ANSWER_BYTES {
            let segments = match frames.take_header().await? {
                Ok(segments) if segments.len() == self.shelves.len() => segments,
                Ok(_) => return Err(garbled().into()),
                Err(cause) => {
                    answers.push(Err(cause));
                    continue;
                }
            };
            received += segments.iter().map(|(len, _)| len).sum::<u64>();
            if received > self.room {
                return Err(TransferError::File(ErrorKind::StorageFull.into()));
            }
            let mut extents = Vec::with_capacity(segments.len());
            for shelves in self.shelves.chunk_by(|one, next| Arc::ptr_eq(&one.file, &next.file)) {
                let segments = &segments[extents.len()..][..shelves.len()];
                let len = segments.iter().map(|(len, _)| len).sum();
                let mut offset = store(frames, &shelves[0].file, len).await?;
                for &(len, digest) in segments {
                    extents.push(Extent { offset, len, digest });
                    offset += len;
                }
            }
            answers.push(Ok(extents));
        }
        Ok(())
    }

    fn shelve(&self, maps: &[MapAttempt], answers: &Answers, wire_bytes: u64) {
        let bytes: u64 = answers.iter().flatten().flatten().map(|extent| extent.len).sum();
        let ratio = wire_bytes as f64 / bytes.max(1) as f64;
        for (place, shelf) in self.shelves.iter().enumerate() {
            shelf.extend(maps.iter().zip(answers).filter_map(|(&map, answer)| {
                let extent = answer.as_ref().ok()?[place];
                Some((
                    map,
                    Copied { extent, wire_bytes: (extent.len as f64 * ratio).round() as u64 },
                ))
            }));
        }
    }
}

/// Writes the next `len` bytes, and returns where.
async fn store(
    frames: &mut FrameReader<'_>,
    to: &CopyFile,
    len: u64,
) -> Result<u64, TransferError> {
    // The page cache takes aligned frames a fifth faster, which for many is worth a hole.
    let unit = if len >= 8 * FRAME_BYTES as u64 { FRAME_BYTES as u64 } else { 1 };
    let (start, lead) = (to.reserve(len + unit - 1), frames.rest_of_frame());
    let (offset, mut done) = ((start + lead).next_multiple_of(unit) - lead, 0);
    while done < len {
        let bytes = frames.take(len - done).await?;
        to.file.write_all_at(bytes, offset + done).map_err(TransferError::File)?;
        done += bytes.len() as u64;
    }
    Ok(offset)
}
