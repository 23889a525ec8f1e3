//! Writes an object of unknown length: in one request if it is small, and otherwise in parts.

use std::io::{self, Write};

use millrun::store::Upload;

use super::multipart::FIRST_PART_BYTES;
use super::{Bucket, Condition, Multipart, PartSender};
use crate::runtime::wait;

pub struct Writer {
    bucket: Bucket,
    key: String,
    condition: Condition<'static>,
    /// All that has been written, while it fits one part.
    small: Vec<u8>,
    sender: Option<PartSender>,
    unfinished: Option<Multipart>,
}

impl Writer {
    pub fn new(bucket: &Bucket, key: &str, condition: Condition<'static>) -> Self {
        let (bucket, key) = (bucket.clone(), key.into());
        Self { bucket, key, condition, small: Vec::new(), sender: None, unfinished: None }
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.sender.is_none() && self.small.len() + bytes.len() > FIRST_PART_BYTES {
            let upload = self.unfinished.insert(wait(self.bucket.start_upload(&self.key))?);
            let sender = self.sender.insert(PartSender::new(&self.bucket, upload.clone()));
            sender.write_all(&std::mem::take(&mut self.small))?;
        }
        match &mut self.sender {
            Some(sender) => sender.write(bytes),
            None => self.small.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Upload for Writer {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        let small = std::mem::take(&mut self.small);
        match self.sender.take() {
            Some(sender) => wait(self.bucket.complete(&sender.finish()?, self.condition))?,
            None => wait(self.bucket.put(&self.key, small, self.condition))?,
        }
        self.unfinished = None;
        Ok(())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        // Parts that are still on their way could outlive the abort.
        self.sender = None;
        if let Some(Err(error)) = self.unfinished.take().map(|it| wait(self.bucket.abort(&it))) {
            log::warn!("cannot abort the upload of {}: {error}", self.key);
        }
    }
}
