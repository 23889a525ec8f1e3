//! Uploads in parts, which nobody sees until they are completed. Any process can complete one.

use std::collections::VecDeque;
use std::io::{self, Write};

use reqwest::Method;
use serde::{Deserialize, Serialize};
use tokio_util::task::AbortOnDropHandle;

use super::http::Request;
use super::objects::{MARK, tag_in};
use super::{Bucket, Condition, Object, if_found, in_parallel, random, xml};
use crate::runtime::{spawn, wait};

pub(super) const FIRST_PART_BYTES: usize = 8 << 20;
/// Parts double in size this often, so that the 10,000 allowed hold the largest object.
const PARTS_OF_A_SIZE: usize = 1_000;
/// What one upload has in flight, unless a single part is larger.
const SENDING_BYTES: usize = 32 << 20;

/// A single request copies 5 GiB at most, and takes long to.
const COPY_PART_BYTES: u64 = 128 << 20;
const MAX_PARTS: u64 = 10_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Multipart {
    pub key: String,
    pub id: String,
    mark: String,
    /// The tag of each part, once all have been sent.
    pub parts: Vec<String>,
}

impl Multipart {
    fn request(&self, method: Method) -> Request {
        Request::new(method, &self.key).query("uploadId", &self.id)
    }

    fn part(&self, index: usize) -> Request {
        self.request(Method::PUT).query("partNumber", index + 1)
    }
}

impl Bucket {
    /// If an answer is lost, an empty upload stays open that only [`Self::open_uploads`] shows.
    pub async fn start_upload(&self, key: &str) -> io::Result<Multipart> {
        let mark = random().to_string();
        let request = Request::new(Method::POST, key).query("uploads", "").header(MARK, &mark);
        let answer = self.0.call(request).await?;
        let id = xml::parse(&answer.body, |root| Ok(xml::text(root, "UploadId")?.into()))?;
        Ok(Multipart { key: key.into(), id, mark, parts: Vec::new() })
    }

    /// May be repeated.
    pub async fn complete(&self, upload: &Multipart, condition: Condition<'_>) -> io::Result<()> {
        let parts = upload.parts.iter().zip(1..).map(|(tag, number)| {
            format!("<Part><PartNumber>{number}</PartNumber><ETag>\"{tag}\"</ETag></Part>")
        });
        let parts = String::from_iter(parts);
        let body = format!("<CompleteMultipartUpload>{parts}</CompleteMultipartUpload>");
        let request = condition.on(upload.request(Method::POST).body(body));
        self.write_once(request, &upload.key, &upload.mark).await
    }

    /// Deletes the object that `upload` has become, and no other that has its key.
    pub async fn take_back(&self, upload: &Multipart) -> io::Result<()> {
        if self.has_mark(&upload.key, &upload.mark).await? {
            self.delete(&upload.key).await
        } else {
            Ok(())
        }
    }

    /// Does nothing to one that has been completed or aborted.
    pub async fn abort(&self, upload: &Multipart) -> io::Result<()> {
        if_found(self.0.call(upload.request(Method::DELETE)).await).map(drop)
    }

    /// They can be aborted, but not completed. Some servers list none by a prefix.
    pub async fn open_uploads(&self, prefix: &str) -> io::Result<Vec<Multipart>> {
        let first = || Request::new(Method::GET, "").query("uploads", "").query("prefix", prefix);
        let (mut uploads, mut next) = (Vec::new(), Some(first()));
        while let Some(request) = next {
            next = xml::parse(&self.0.call(request).await?.body, |page| {
                for entry in xml::children(page, "Upload") {
                    let (key, id) = (xml::text(entry, "Key")?, xml::text(entry, "UploadId")?);
                    let (mark, parts) = Default::default();
                    uploads.push(Multipart { key: key.into(), id: id.into(), mark, parts });
                }
                let marker = |name| xml::text(page, name).unwrap_or_default();
                Ok(xml::is_truncated(page).then(|| {
                    (first().query("key-marker", marker("NextKeyMarker")))
                        .query("upload-id-marker", marker("NextUploadIdMarker"))
                }))
            })?;
        }
        Ok(uploads)
    }

    /// The server copies; the bytes do not come here.
    pub(super) async fn copy(&self, from: &Object, to: &str) -> io::Result<()> {
        let copying = |request: Request| {
            (request.header("x-amz-copy-source", self.0.source(&from.key)))
                .header("x-amz-copy-source-if-match", format!("\"{}\"", from.tag))
        };
        if from.len <= COPY_PART_BYTES {
            return self.0.call(copying(Request::new(Method::PUT, to))).await.map(drop);
        }
        let step = COPY_PART_BYTES.max(from.len.div_ceil(MAX_PARTS));
        let upload = self.start_upload(to).await?;
        let copy_part = async |index: u64| {
            let range = format!("bytes={}-{}", index * step, from.len.min((index + 1) * step) - 1);
            let request = upload.part(index as usize).header("x-amz-copy-source-range", range);
            let answer = self.0.call(copying(request)).await?;
            let tag = |root: roxmltree::Node| Ok(xml::text(root, "ETag")?.trim_matches('"').into());
            xml::parse(&answer.body, tag).map(|tag: String| (index, tag))
        };
        let copied = async {
            let mut parts = in_parallel((0..from.len.div_ceil(step)).map(copy_part)).await?;
            parts.sort_unstable();
            let parts = parts.into_iter().map(|(_, tag)| tag).collect();
            self.complete(&Multipart { parts, ..upload.clone() }, Condition::Anything).await
        };
        let outcome = copied.await;
        if outcome.is_err() {
            let _ = self.abort(&upload).await;
        }
        outcome
    }
}

/// Sends what is written to it as an upload's parts, several at once. Its calls block.
pub struct PartSender {
    bucket: Bucket,
    upload: Multipart,
    buffer: Vec<u8>,
    sending: VecDeque<AbortOnDropHandle<io::Result<String>>>,
}

impl PartSender {
    pub fn new(bucket: &Bucket, upload: Multipart) -> Self {
        Self { bucket: bucket.clone(), upload, buffer: Vec::new(), sending: VecDeque::new() }
    }

    /// Returns the upload, ready to be completed.
    pub fn finish(mut self) -> io::Result<Multipart> {
        // An upload needs one part, which may be empty.
        if !self.buffer.is_empty() || self.next_index() == 0 {
            self.send_buffer()?;
        }
        self.wait_until_sending(0)?;
        Ok(self.upload)
    }

    fn next_index(&self) -> usize {
        self.upload.parts.len() + self.sending.len()
    }

    fn part_bytes(&self) -> usize {
        FIRST_PART_BYTES << (self.next_index() / PARTS_OF_A_SIZE)
    }

    fn send_buffer(&mut self) -> io::Result<()> {
        self.wait_until_sending((SENDING_BYTES / self.part_bytes()).saturating_sub(1))?;
        let request = self.upload.part(self.next_index()).body(std::mem::take(&mut self.buffer));
        let bucket = self.bucket.clone();
        let sent = spawn(async move { tag_in(&bucket.0.call(request).await?.headers) });
        self.sending.push_back(AbortOnDropHandle::new(sent));
        Ok(())
    }

    fn wait_until_sending(&mut self, parts: usize) -> io::Result<()> {
        while self.sending.len() > parts
            && let Some(oldest) = self.sending.pop_front()
        {
            self.upload.parts.push(wait(oldest)??);
        }
        Ok(())
    }
}

impl Write for PartSender {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() == self.part_bytes() {
            self.send_buffer()?;
        }
        let room = self.part_bytes() - self.buffer.len();
        let taken = &bytes[..bytes.len().min(room)];
        self.buffer.reserve_exact(room);
        self.buffer.extend_from_slice(taken);
        Ok(taken.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
