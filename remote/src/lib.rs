//! HDFS and S3 as [`FileSystem`](millrun::store::FileSystem)s.

pub mod hadoop;
pub mod hdfs;
pub mod runtime;
pub mod s3;
