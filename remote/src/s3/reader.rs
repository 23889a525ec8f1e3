//! Reads one version of an object, in bounded ranges that are fetched ahead and in parallel.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read};
use std::ops::Range;

use bytes::{Buf, Bytes};
use millrun::store::{Reading, changed};
use reqwest::{Method, Response};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_util::task::AbortOnDropHandle;

use super::http::{Request, Tries, header};
use super::objects::tag_in;
use super::refusal::Fault;
use super::{Bucket, Condition, xml};
use crate::runtime::{spawn, wait};

const RANGE_BYTES: u64 = 8 << 20;
const PARALLEL_RANGES: usize = 4;
/// Fetched beyond the expected bytes, since the last record mostly ends a little later.
const MARGIN_BYTES: u64 = 32 << 10;

pub struct Reader {
    source: Source,
    len: u64,
    expected_end: u64,
    /// Of the next byte to be read, and of the first that has not been asked for.
    position: u64,
    requested: u64,
    fetches: VecDeque<Fetch>,
    piece: Bytes,
}

/// A range on its way. An error ends it.
struct Fetch {
    end: u64,
    pieces: UnboundedReceiver<io::Result<Bytes>>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Clone)]
struct Source {
    bucket: Bucket,
    key: String,
    tag: Option<String>,
}

impl Reader {
    /// The answer for the first range tells the object's length and tag.
    pub fn open(bucket: &Bucket, key: &str, reading: &Reading) -> io::Result<Self> {
        let mut reader = Self {
            source: Source { bucket: bucket.clone(), key: key.into(), tag: reading.tag.clone() },
            len: u64::MAX,
            expected_end: reading.offset.saturating_add(reading.expected_len),
            position: reading.offset,
            requested: reading.offset,
            fetches: VecDeque::new(),
            piece: Bytes::new(),
        };
        match wait(reader.source.start(&mut Tries::new(&bucket.0), &reader.next_range())) {
            Ok(response) => {
                reader.len = whole_len(&response)?;
                reader.source.tag = Some(tag_in(response.headers())?);
                reader.fetch(Some(response));
            }
            // Nothing is there to read, but it has to be the right nothing.
            Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => {
                reader.source.check(&wait(bucket.head(key))?.tag)?;
                reader.len = reading.offset;
            }
            Err(cause) => return Err(cause),
        }
        Ok(reader)
    }

    /// Past the expected bytes, ranges grow with how far the reader has gone. None straddles two
    /// parts of the usual size, each of which a server may have to read whole.
    fn next_range(&self) -> Range<u64> {
        let distance = match self.expected_end.checked_sub(self.requested) {
            Some(left) => left,
            None => (self.requested - self.expected_end).saturating_mul(3),
        };
        let len =
            distance.saturating_add(MARGIN_BYTES).min(RANGE_BYTES - self.requested % RANGE_BYTES);
        self.requested..self.requested.saturating_add(len).min(self.len)
    }

    fn fetch(&mut self, started: Option<Response>) {
        let (range, source) = (self.next_range(), self.source.clone());
        let (sender, pieces) = unbounded_channel();
        self.requested = range.end;
        let task = spawn(async move {
            if let Err(error) = source.relay(range, started, &sender).await {
                let _ = sender.send(Err(error));
            }
        });
        let _task = AbortOnDropHandle::new(task);
        self.fetches.push_back(Fetch { end: self.requested, pieces, _task });
    }

    fn fetch_ahead(&mut self) {
        self.fetches.pop_front_if(|fetch| fetch.end == self.position);
        let overrun = self.position.saturating_sub(self.expected_end);
        let horizon = self.expected_end.max(self.position + 1 + overrun / 2).min(self.len);
        while self.requested < horizon && self.fetches.len() < PARALLEL_RANGES {
            self.fetch(None);
        }
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.piece.is_empty() && self.position < self.len {
            self.fetch_ahead();
            let next = self.fetches.front_mut().and_then(|fetch| wait(fetch.pieces.recv()));
            self.piece = next.ok_or_else(|| io::Error::other("an earlier read has failed"))??;
        }
        let len = buffer.len().min(self.piece.len());
        self.piece.copy_to_slice(&mut buffer[..len]);
        self.position += len as u64;
        Ok(len)
    }
}

impl Source {
    async fn start(&self, tries: &mut Tries<'_>, range: &Range<u64>) -> io::Result<Response> {
        let span = format!("{}-{}", range.start, range.end - 1);
        let request = Request::new(Method::GET, &self.key).header("range", format!("bytes={span}"));
        let request =
            self.tag.as_deref().map_or(Condition::Anything, Condition::Tagged).on(request);
        let response = loop {
            match tries.start(&request).await {
                Ok(response) => break response,
                Err(Fault::Final(it)) if it.kind() == ErrorKind::AlreadyExists => {
                    // Some servers say the same of an object that is gone.
                    self.bucket.head(&self.key).await?;
                    return Err(changed());
                }
                Err(fault) => tries.pause_after(fault).await?,
            }
        };
        // A server may ignore the condition, or the range.
        self.check(&tag_in(response.headers())?)?;
        let sent = header(response.headers(), "content-range").unwrap_or("bytes 0-");
        match sent.starts_with(&format!("bytes {}-", range.start)) {
            true => Ok(response),
            false => Err(xml::malformed("range")),
        }
    }

    fn check(&self, found: &str) -> io::Result<()> {
        if self.tag.as_ref().is_none_or(|tag| tag == found) { Ok(()) } else { Err(changed()) }
    }

    /// Passes on the bytes of `range`. After a fault it asks for the rest.
    async fn relay(
        &self,
        mut range: Range<u64>,
        mut response: Option<Response>,
        to: &UnboundedSender<io::Result<Bytes>>,
    ) -> io::Result<()> {
        let mut tries = Tries::new(&self.bucket.0);
        while !range.is_empty() {
            let current = match &mut response {
                Some(current) => current,
                None => response.insert(self.start(&mut tries, &range).await?),
            };
            let read = tries.read(current).await;
            match read.and_then(|it| it.ok_or(Fault::Passing("the answer ended early".into()))) {
                Ok(piece) if piece.is_empty() => {}
                Ok(mut piece) => {
                    piece.truncate((range.end - range.start) as usize);
                    range.start += piece.len() as u64;
                    let _ = to.send(Ok(piece));
                    tries = Tries::new(&self.bucket.0);
                }
                Err(fault) => {
                    response = None;
                    tries.pause_after(fault).await?;
                }
            }
        }
        Ok(())
    }
}

fn whole_len(response: &Response) -> io::Result<u64> {
    let len = match header(response.headers(), "content-range") {
        Ok(range) => range.rsplit_once('/').and_then(|(_, len)| len.parse().ok()),
        Err(_) => response.content_length(),
    };
    len.ok_or_else(|| xml::malformed("length"))
}
