//! Runs a merge on a thread of its own, ahead of the reducer.

use std::sync::mpsc::{Receiver, sync_channel};

use anyhow::{Context, Result};

use super::record::Shape;
use super::run::{Blocks, MAX_BLOCK_BYTES};
use super::window::Window;
use crate::types::Buffer;

/// Large enough that the threads seldom wake each other.
const BLOCK_BYTES: usize = 768 << 10;
const _: () = assert!(BLOCK_BYTES <= MAX_BLOCK_BYTES);

struct Block {
    records: Vec<u8>,
    starts: Vec<u32>,
    is_last: bool,
}

/// The thread ends soon after this is dropped.
pub struct Relay {
    blocks: Receiver<Result<Block>>,
    has_ended: bool,
}

impl Relay {
    /// `window` is at its first record.
    pub fn start(mut window: Window) -> Result<Self> {
        // No queue, since a block is as large as its largest record.
        let (sender, blocks) = sync_channel(0);
        let merge = move || {
            loop {
                let block = next_block(&mut window);
                let goes_on = block.as_ref().is_ok_and(|block| !block.is_last);
                if sender.send(block).is_err() || !goes_on {
                    break;
                }
            }
        };
        std::thread::Builder::new().spawn(merge).context("cannot start a thread")?;
        Ok(Self { blocks, has_ended: false })
    }
}

fn next_block(window: &mut Window) -> Result<Block> {
    let (mut records, mut starts) = (Vec::with_capacity(BLOCK_BYTES / 8 * 9), Vec::new());
    while let Some(record) = window.current().filter(|_| records.len() < BLOCK_BYTES) {
        starts.push(records.len() as u32);
        records.extend_from_slice(&record[..Shape::of(record).end]);
        if !window.step() {
            window.refill()?;
        }
    }
    Ok(Block { records, starts, is_last: window.current().is_none() })
}

impl Blocks for Relay {
    fn has_ended(&self) -> bool {
        self.has_ended
    }

    fn append_block(&mut self, records: &mut Buffer, starts: &mut Vec<u32>) -> Result<()> {
        let block = self.blocks.recv().context("the merge has stopped")??;
        starts.extend(block.starts.iter().map(|start| start + records.len() as u32));
        records.put(&block.records);
        self.has_ended = block.is_last;
        Ok(())
    }
}
