//! The NameNode's protobuf messages, cut down to the fields that Millrun uses. A message that is
//! ever sent has all its required fields.

use prost::Message;

#[derive(Message)]
pub struct PathRequest {
    #[prost(string, required, tag = 1)]
    pub path: String,
}

/// The reply of every call that answers with one message, or none.
#[derive(Message)]
pub struct Reply {
    #[prost(bytes = "bytes", optional, tag = 1)]
    pub found: Option<bytes::Bytes>,
}

#[derive(Message)]
pub struct Verdict {
    #[prost(bool, required, tag = 1)]
    pub is_so: bool,
}

#[derive(Message)]
pub struct FileStatus {
    #[prost(int32, required, tag = 1)]
    pub kind: i32,
    /// Empty for the path that was asked about.
    #[prost(bytes = "vec", required, tag = 2)]
    pub name: Vec<u8>,
    #[prost(uint64, required, tag = 3)]
    pub len: u64,
    #[prost(message, required, tag = 4)]
    pub permission: Permission,
    #[prost(string, required, tag = 5)]
    pub owner: String,
    #[prost(string, required, tag = 6)]
    pub group: String,
    #[prost(uint64, required, tag = 7)]
    pub modified_millis: u64,
    #[prost(uint64, required, tag = 8)]
    pub accessed_millis: u64,
    #[prost(uint32, tag = 10)]
    pub replication: u32,
    #[prost(uint64, tag = 11)]
    pub block_bytes: u64,
    #[prost(uint64, tag = 13)]
    pub file_id: u64,
    #[prost(message, optional, tag = 17)]
    pub erasure_coding: Option<()>,
}

impl FileStatus {
    pub const DIRECTORY: i32 = 1;
    pub const LINK: i32 = 3;
}

#[derive(Message)]
pub struct Permission {
    #[prost(uint32, required, tag = 1)]
    pub bits: u32,
}

#[derive(Message)]
pub struct ListingRequest {
    #[prost(string, required, tag = 1)]
    pub path: String,
    #[prost(bytes = "vec", required, tag = 2)]
    pub after: Vec<u8>,
    #[prost(bool, required, tag = 3)]
    pub with_blocks: bool,
}

#[derive(Message)]
pub struct Listing {
    #[prost(message, repeated, tag = 1)]
    pub page: Vec<FileStatus>,
    #[prost(uint32, required, tag = 2)]
    pub remaining: u32,
}

#[derive(Message)]
pub struct BlocksRequest {
    #[prost(string, required, tag = 1)]
    pub path: String,
    #[prost(uint64, required, tag = 2)]
    pub offset: u64,
    #[prost(uint64, required, tag = 3)]
    pub len: u64,
}

#[derive(Message)]
pub struct LocatedBlocks {
    #[prost(message, repeated, tag = 2)]
    pub blocks: Vec<LocatedBlock>,
    #[prost(message, optional, tag = 4)]
    pub last: Option<LocatedBlock>,
}

#[derive(Message)]
pub struct LocatedBlock {
    #[prost(message, required, tag = 1)]
    pub block: Block,
    #[prost(uint64, required, tag = 2)]
    pub offset: u64,
    #[prost(message, repeated, tag = 3)]
    pub nodes: Vec<DataNode>,
}

#[derive(Clone, Message)]
pub struct Block {
    #[prost(string, required, tag = 1)]
    pub pool: String,
    #[prost(uint64, required, tag = 2)]
    pub id: u64,
    #[prost(uint64, required, tag = 3)]
    pub generation: u64,
    #[prost(uint64, tag = 4)]
    pub len: u64,
}

#[derive(Clone, Message)]
pub struct DataNode {
    #[prost(message, required, tag = 1)]
    pub id: DataNodeId,
    #[prost(string, tag = 8)]
    pub rack: String,
}

#[derive(Clone, Message)]
pub struct DataNodeId {
    #[prost(string, required, tag = 1)]
    pub ip: String,
    #[prost(string, required, tag = 2)]
    pub host: String,
    #[prost(string, required, tag = 3)]
    pub uuid: String,
    #[prost(uint32, required, tag = 4)]
    pub data_port: u32,
    #[prost(uint32, required, tag = 5)]
    pub web_port: u32,
    #[prost(uint32, required, tag = 6)]
    pub rpc_port: u32,
}

#[derive(Message)]
pub struct AddBlockRequest {
    #[prost(string, required, tag = 1)]
    pub path: String,
    #[prost(string, required, tag = 2)]
    pub writer: String,
    #[prost(message, optional, tag = 3)]
    pub previous: Option<Block>,
    #[prost(message, repeated, tag = 4)]
    pub excluded: Vec<DataNode>,
}

#[derive(Message)]
pub struct AbandonBlockRequest {
    #[prost(message, required, tag = 1)]
    pub block: Block,
    #[prost(string, required, tag = 2)]
    pub path: String,
    #[prost(string, required, tag = 3)]
    pub writer: String,
}

#[derive(Message)]
pub struct CompleteRequest {
    #[prost(string, required, tag = 1)]
    pub path: String,
    #[prost(string, required, tag = 2)]
    pub writer: String,
}

#[derive(Message)]
pub struct TruncateRequest {
    #[prost(string, required, tag = 1)]
    pub path: String,
    #[prost(uint64, required, tag = 2)]
    pub len: u64,
    #[prost(string, required, tag = 3)]
    pub writer: String,
}

#[derive(Message)]
pub struct Capacity {
    #[prost(uint64, required, tag = 1)]
    pub total: u64,
    #[prost(uint64, required, tag = 3)]
    pub available: u64,
}
