//! Gathers a reduce's partition of every map's output.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Error, Result};
use futures::{StreamExt, TryStreamExt, stream};
use millrun::model::{AttemptId, Counters, TaskId, counters};
use millrun::runner::protocol::{Extent, Segment};
use millrun_protocol::data::{DataConnection, SegmentHeader, TrackerRequest, TransferError};
use millrun_protocol::heartbeat::{Holder, MapOutputs};
use millrun_protocol::job::Policy;
use millrun_protocol::net::Endpoint;
use tokio::task::block_in_place;

use crate::site::Site;

const HOLDERS_AT_ONCE: usize = 5;

/// Map output that could not be had, through no fault of the reduce's.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Lost {
    pub maps: Vec<AttemptId>,
    pub cause: String,
}

pub struct Fetch<'a> {
    pub site: &'a Site,
    pub reduce: TaskId,
    pub policy: &'a Policy,
    /// Where copies go.
    pub dir: &'a Path,
}

/// For each of a holder's maps in turn, its segment or why it is lost.
type Fetched = Vec<Result<Segment, String>>;

impl Fetch<'_> {
    /// The segments in input order. The error is a [`Lost`] unless this tracker is to blame.
    pub async fn segments(&self, from: &MapOutputs, totals: &mut Counters) -> Result<Vec<Segment>> {
        // Reduces start with different holders, so that none serves them all at once.
        let count = from.holders.len();
        let holder = |turn: usize| &from.holders[(turn + self.reduce.index as usize) % count];
        let fetches = stream::iter(0..count).map(|turn| self.all_of(holder(turn)));
        let all: Vec<_> = fetches.buffer_unordered(HOLDERS_AT_ONCE).try_collect().await?;

        let (mut segments, mut lost) =
            (Vec::new(), Lost { maps: Vec::new(), cause: String::new() });
        for (holder, fetched) in all {
            let bytes = fetched.iter().flatten().map(|segment| segment.extent.len as i64).sum();
            totals.add(counters::SHUFFLE_BYTES, bytes);
            if holder.tracker != self.site.id {
                totals.add(counters::REMOTE_SHUFFLE_BYTES, bytes);
            }
            for (&(place, map), segment) in holder.maps.iter().zip(fetched) {
                match segment {
                    Ok(segment) => segments.push((place, segment)),
                    Err(cause) => {
                        lost.maps.push(map);
                        lost.cause = format!("from {}: {cause}", holder.name);
                    }
                }
            }
        }
        if !lost.maps.is_empty() {
            return Err(lost.into());
        }
        segments.sort_unstable_by_key(|(place, _)| *place);
        Ok(segments.into_iter().map(|(_, segment)| segment).collect())
    }

    async fn all_of<'h>(&self, holder: &'h Holder) -> Result<(&'h Holder, Fetched)> {
        let credentials = match self.site.config.jobtracker.credentials() {
            Some(credentials) if holder.tracker != self.site.id => credentials,
            _ => return Ok((holder, block_in_place(|| self.in_place(holder)))),
        };
        let address = holder.shuffle_address.clone();
        let endpoint = Endpoint::Remote { address, credentials };
        let path = self.dir.join(format!("fetched-{:x}", holder.tracker.0));
        let cannot_write = || format!("cannot write {}", path.display());
        let file = File::create(&path).with_context(cannot_write)?;
        let mut fetched = Vec::new();
        // One broken connection is not worth running maps again for.
        for is_last_try in [false, true] {
            match self.copy(holder, &endpoint, (&path, &file), &mut fetched).await {
                Ok(()) => break,
                Err(TransferError::File(cause)) => {
                    return Err(Error::from(cause).context(cannot_write()));
                }
                Err(TransferError::Network(cause)) => {
                    if is_last_try || cause.kind() == ErrorKind::TimedOut {
                        fetched.resize(holder.maps.len(), Err(cause.to_string()));
                        break;
                    }
                }
            }
        }
        Ok((holder, fetched))
    }

    fn in_place(&self, holder: &Holder) -> Fetched {
        let segment = |&(_, map): &(u32, AttemptId)| {
            let (path, _, extent) = super::find(&self.site.disks, map, self.reduce.index)?;
            Ok(Segment { path, extent, producer: Some(map) })
        };
        holder.maps.iter().map(segment).collect()
    }

    /// Copies the maps that are not in `fetched` yet, one after another into one file.
    async fn copy(
        &self,
        holder: &Holder,
        endpoint: &Endpoint,
        (path, file): (&Path, &File),
        fetched: &mut Fetched,
    ) -> Result<(), TransferError> {
        let maps: Vec<_> = holder.maps[fetched.len()..].iter().map(|&(_, map)| map).collect();
        let mut offset = fetched.iter().flatten().map(|segment| segment.extent.len).sum();
        let mut connection = DataConnection::open(endpoint).await.map_err(io::Error::other)?;
        connection.patience = Duration::from_millis(self.policy.shuffle_timeout_ms);
        connection
            .send(&TrackerRequest::Fetch { partition: self.reduce.index, maps: maps.clone() })
            .await?;
        for map in maps {
            fetched.push(match connection.receive::<SegmentHeader>().await? {
                Ok((len, digest)) => {
                    connection.receive_file(file, offset, len).await?;
                    let extent = Extent { offset, len, digest };
                    offset += len;
                    Ok(Segment { path: path.into(), extent, producer: Some(map) })
                }
                Err(cause) => Err(cause),
            });
        }
        Ok(())
    }
}
