//! Decompresses a file on a thread of its own, so that its one map has a second core.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};

use super::FileReader;
use super::file::Progress;
use crate::codec::{Codec, Decoder};

pub const COMPRESSED_READ_BYTES: usize = 64 << 10;
const BLOCK_BYTES: usize = if cfg!(test) { 1 << 10 } else { 512 << 10 };
const WAITING_BLOCKS: usize = 8;

/// The thread ends with the file, with an error, or soon after this is dropped.
pub struct DecodedAhead<'a> {
    /// An empty block is the end.
    blocks: Receiver<io::Result<Vec<u8>>>,
    spent: Sender<Vec<u8>>,
    block: Cursor<Vec<u8>>,
    has_ended: bool,
    /// Compressed bytes that the thread has read, and `progress` has not been told of.
    unreported: Arc<AtomicUsize>,
    progress: Progress<'a>,
}

struct Counted(Box<dyn Read + Send>, Arc<AtomicUsize>);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&len| _ = self.1.fetch_add(len, Relaxed))
    }
}

impl<'a> DecodedAhead<'a> {
    pub fn new(codec: Codec, FileReader { file, progress }: FileReader<'a>) -> io::Result<Self> {
        let ((filled, blocks), (spent, spares)) =
            (mpsc::sync_channel(WAITING_BLOCKS), mpsc::channel());
        let unreported = Arc::new(AtomicUsize::new(0));
        let source = Counted(file, unreported.clone());
        std::thread::Builder::new().name("decoder".into()).spawn(move || {
            let source = BufReader::with_capacity(COMPRESSED_READ_BYTES, source);
            if let Err(error) =
                Decoder::new(codec, source).and_then(|it| fill(it, &spares, &filled))
            {
                let _ = filled.send(Err(error));
            }
        })?;
        Ok(Self { blocks, spent, block: Cursor::default(), has_ended: false, unreported, progress })
    }
}

fn fill(
    mut decoder: Decoder,
    spares: &Receiver<Vec<u8>>,
    filled: &SyncSender<io::Result<Vec<u8>>>,
) -> io::Result<()> {
    loop {
        let (mut block, mut len) = (spares.try_recv().unwrap_or_default(), 0);
        block.resize(BLOCK_BYTES, 0);
        let outcome = loop {
            match decoder.read(&mut block[len..]) {
                Ok(0) => break Ok(()),
                Ok(more) => len += more,
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                Err(cause) => break Err(cause),
            }
        };
        block.truncate(len);
        // What came before a fault goes first, so that the error names the right record.
        let is_wanted = (len == 0 && outcome.is_err()) || filled.send(Ok(block)).is_ok();
        if len == 0 || !is_wanted || outcome.is_err() {
            return outcome;
        }
    }
}

impl Read for DecodedAhead<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.block.fill_buf()?.is_empty() && !self.has_ended {
            let _ = self.spent.send(std::mem::take(&mut self.block).into_inner());
            let block = self.blocks.recv().map_err(|_| io::Error::other("its decoder has stopped"));
            self.progress.advance(self.unreported.swap(0, Relaxed))?;
            self.block = Cursor::new(block??);
            self.has_ended = self.block.get_ref().is_empty();
        }
        self.block.read(buffer)
    }
}
