use std::io;
use std::sync::Arc;

use millrun::store::FileSystem;

pub fn open(_name: &str) -> io::Result<Arc<dyn FileSystem>> {
    Err(io::Error::other("this build cannot reach hdfs"))
}

/// `fs.defaultFS` of this machine's Hadoop configuration, if that is an HDFS.
pub fn configured_default() -> io::Result<Option<String>> {
    Ok(None)
}
