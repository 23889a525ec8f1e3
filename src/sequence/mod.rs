//! Hadoop's SequenceFile: a header, then serialised keys and values, with a sync marker now and
//! then so that a reader can start in the middle. Each value may be compressed, or each block of
//! records.

mod reader;
mod writer;

pub use reader::SequenceReader;
pub use writer::{SequenceOptions, SequenceWriter};

/// `SEQ` and the version, which has been 6 since 2007.
pub const SIGNATURE: &[u8; 4] = b"SEQ\x06";

/// The bytes between sync markers in a file without blocks. Smaller splits may get no records.
pub const SYNC_INTERVAL: usize = 100 << 10;

/// Stands where a record's length would, before the file's own 16 bytes of marker.
const SYNC_ESCAPE: [u8; 4] = [0xff; 4];
type SyncMarker = [u8; 16];
