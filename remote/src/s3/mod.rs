use std::io;
use std::sync::Arc;

use millrun::store::FileSystem;

pub fn open(_name: &str) -> io::Result<Arc<dyn FileSystem>> {
    Err(io::Error::other("this build cannot reach s3"))
}
