//! The fields of YARN's messages that Millrun uses.

use std::collections::BTreeMap;

use hadoop_native::security::user;
use millrun_protocol::job;
use prost::{Enumeration, Message};
use serde::{Deserialize, Serialize};

use super::{ApplicationId, AttemptId, ContainerId};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Message, Serialize, Deserialize)]
pub struct Resource {
    #[prost(uint64, required, tag = 1)]
    pub memory_mb: u64,
    #[prost(uint32, required, tag = 2)]
    pub cores: u32,
}

#[derive(Clone, Copy, PartialEq, Message)]
pub struct Priority {
    #[prost(int32, required, tag = 1)]
    pub value: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct Token {
    #[prost(bytes = "vec", required, tag = 1)]
    pub identifier: Vec<u8>,
    #[prost(bytes = "vec", required, tag = 2)]
    pub password: Vec<u8>,
    #[prost(string, required, tag = 3)]
    pub kind: String,
    #[prost(string, required, tag = 4)]
    pub service: String,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Message)]
pub struct NodeId {
    #[prost(string, required, tag = 1)]
    pub host: String,
    #[prost(uint32, required, tag = 2)]
    pub port: u32,
}

#[derive(Clone, PartialEq, Message)]
pub struct Url {
    #[prost(string, required, tag = 1)]
    pub scheme: String,
    #[prost(string, required, tag = 2)]
    pub host: String,
    #[prost(uint32, optional, tag = 3)]
    pub port: Option<u32>,
    #[prost(string, required, tag = 4)]
    pub path: String,
}

/// A file that a NodeManager copies, and links into a container's directory.
#[derive(Clone, PartialEq, Message)]
pub struct LocalResource {
    #[prost(message, required, tag = 1)]
    pub url: Url,
    #[prost(uint64, required, tag = 2)]
    pub len: u64,
    #[prost(uint64, required, tag = 3)]
    pub modified_millis: u64,
    #[prost(uint32, required, tag = 4)]
    pub kind: u32,
    #[prost(uint32, required, tag = 5)]
    pub visibility: u32,
}

#[derive(Clone, PartialEq, Message)]
pub struct Launch {
    #[prost(btree_map = "string, message", tag = 1)]
    pub files: BTreeMap<String, LocalResource>,
    #[prost(bytes = "vec", required, tag = 2)]
    pub credentials: Vec<u8>,
    #[prost(btree_map = "string, string", tag = 4)]
    pub environment: BTreeMap<String, String>,
    /// Joined, and run by a shell.
    #[prost(string, repeated, tag = 5)]
    pub command: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct NewApplication {
    #[prost(message, required, tag = 1)]
    pub id: ApplicationId,
    #[prost(message, required, tag = 2)]
    pub largest: Resource,
}

#[derive(Clone, PartialEq, Message)]
pub struct Submission {
    #[prost(message, required, tag = 1)]
    pub id: ApplicationId,
    #[prost(string, required, tag = 2)]
    pub name: String,
    #[prost(string, optional, tag = 3)]
    pub queue: Option<String>,
    #[prost(message, optional, tag = 4)]
    pub priority: Option<Priority>,
    #[prost(message, required, tag = 5)]
    pub master: Launch,
    #[prost(bool, required, tag = 6)]
    pub cancels_tokens: bool,
    #[prost(uint32, optional, tag = 8)]
    pub max_attempts: Option<u32>,
    #[prost(message, required, tag = 9)]
    pub master_size: Resource,
    #[prost(string, required, tag = 10)]
    pub kind: String,
    /// Whether they outlive an ApplicationMaster, for the next one.
    #[prost(bool, required, tag = 11)]
    pub keeps_containers: bool,
    #[prost(string, repeated, tag = 12)]
    pub tags: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct SubmitRequest {
    #[prost(message, required, tag = 1)]
    pub submission: Submission,
}

#[derive(Clone, PartialEq, Message)]
pub struct ReportRequest {
    #[prost(message, required, tag = 1)]
    pub id: ApplicationId,
}

#[derive(Clone, PartialEq, Message)]
pub struct ListRequest {
    #[prost(string, repeated, tag = 1)]
    pub kinds: Vec<String>,
    #[prost(string, repeated, tag = 3)]
    pub users: Vec<String>,
}

/// The reply to a request for one report, or for a list.
#[derive(Clone, PartialEq, Message)]
pub struct Reports {
    #[prost(message, repeated, tag = 1)]
    pub reports: Vec<Report>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Report {
    #[prost(message, required, tag = 1)]
    pub id: ApplicationId,
    #[prost(string, required, tag = 2)]
    pub user: String,
    #[prost(string, required, tag = 3)]
    pub queue: String,
    #[prost(string, required, tag = 4)]
    pub name: String,
    #[prost(string, required, tag = 5)]
    pub host: String,
    /// Negative while no ApplicationMaster is registered.
    #[prost(int32, required, tag = 6)]
    pub port: i32,
    #[prost(enumeration = "State", required, tag = 8)]
    pub state: i32,
    #[prost(string, required, tag = 9)]
    pub tracking_url: String,
    #[prost(string, required, tag = 10)]
    pub diagnostics: String,
    #[prost(uint64, required, tag = 11)]
    pub started_millis: u64,
    #[prost(uint64, required, tag = 12)]
    pub finished_millis: u64,
    #[prost(enumeration = "FinalStatus", required, tag = 13)]
    pub status: i32,
    #[prost(message, required, tag = 16)]
    pub attempt: AttemptId,
    #[prost(float, required, tag = 17)]
    pub progress: f32,
}

#[derive(Clone, PartialEq, Message)]
pub struct PriorityRequest {
    #[prost(message, required, tag = 1)]
    pub id: ApplicationId,
    #[prost(message, required, tag = 2)]
    pub priority: Priority,
}

#[derive(Clone, PartialEq, Message)]
pub struct KillRequest {
    #[prost(message, required, tag = 1)]
    pub id: ApplicationId,
    #[prost(string, required, tag = 2)]
    pub reason: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct Verdict {
    #[prost(bool, required, tag = 1)]
    pub is_done: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct Registration {
    #[prost(string, required, tag = 1)]
    pub host: String,
    #[prost(uint32, required, tag = 2)]
    pub port: u32,
    #[prost(string, required, tag = 3)]
    pub tracking_url: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct Welcome {
    /// From earlier ApplicationMasters.
    #[prost(message, repeated, tag = 4)]
    pub inherited: Vec<Container>,
    #[prost(message, repeated, tag = 6)]
    pub node_tokens: Vec<NodeToken>,
}

#[derive(Clone, PartialEq, Message)]
pub struct FinishRequest {
    #[prost(string, required, tag = 1)]
    pub diagnostics: String,
    #[prost(enumeration = "FinalStatus", required, tag = 3)]
    pub status: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct Ask {
    #[prost(message, required, tag = 1)]
    pub priority: Priority,
    /// A host, a rack, or `*`.
    #[prost(string, required, tag = 2)]
    pub place: String,
    #[prost(message, required, tag = 3)]
    pub size: Resource,
    /// Replaces the earlier count for this place.
    #[prost(uint32, required, tag = 4)]
    pub count: u32,
}

#[derive(Clone, PartialEq, Message)]
pub struct Blacklist {
    #[prost(string, repeated, tag = 1)]
    pub additions: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct AllocateRequest {
    #[prost(message, repeated, tag = 1)]
    pub asks: Vec<Ask>,
    #[prost(message, repeated, tag = 2)]
    pub releases: Vec<ContainerId>,
    #[prost(message, required, tag = 3)]
    pub blacklist: Blacklist,
    #[prost(int32, required, tag = 4)]
    pub response_id: i32,
    #[prost(float, required, tag = 5)]
    pub progress: f32,
}

#[derive(Clone, PartialEq, Message)]
pub struct Allocation {
    #[prost(int32, required, tag = 2)]
    pub response_id: i32,
    #[prost(message, repeated, tag = 3)]
    pub granted: Vec<Container>,
    #[prost(message, repeated, tag = 4)]
    pub ended: Vec<ContainerEnd>,
    #[prost(uint32, required, tag = 7)]
    pub nodes: u32,
    #[prost(message, repeated, tag = 9)]
    pub node_tokens: Vec<NodeToken>,
    #[prost(message, optional, tag = 12)]
    pub scheduler_token: Option<Token>,
    /// Those that the ResourceManager has heard of since the registration.
    #[prost(message, repeated, tag = 17)]
    pub inherited: Vec<Container>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Container {
    #[prost(message, required, tag = 1)]
    pub id: ContainerId,
    #[prost(message, required, tag = 2)]
    pub node: NodeId,
    #[prost(message, required, tag = 4)]
    pub size: Resource,
    #[prost(message, required, tag = 6)]
    pub token: Token,
}

#[derive(Clone, PartialEq, Message)]
pub struct ContainerEnd {
    #[prost(message, required, tag = 1)]
    pub id: ContainerId,
    #[prost(string, required, tag = 3)]
    pub diagnostics: String,
    #[prost(int32, required, tag = 4)]
    pub exit_status: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct NodeToken {
    #[prost(message, required, tag = 1)]
    pub node: NodeId,
    #[prost(message, required, tag = 2)]
    pub token: Token,
}

#[derive(Clone, PartialEq, Message)]
pub struct Start {
    #[prost(message, required, tag = 1)]
    pub launch: Launch,
    #[prost(message, required, tag = 2)]
    pub token: Token,
}

#[derive(Clone, PartialEq, Message)]
pub struct StartRequest {
    #[prost(message, required, tag = 1)]
    pub start: Start,
}

#[derive(Clone, PartialEq, Message)]
pub struct StartReply {
    #[prost(message, repeated, tag = 3)]
    pub refusals: Vec<Refusal>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Refusal {
    #[prost(message, required, tag = 2)]
    pub exception: Exception,
}

#[derive(Clone, PartialEq, Message)]
pub struct Exception {
    #[prost(string, required, tag = 1)]
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Enumeration)]
pub enum State {
    New = 1,
    Saving = 2,
    Submitted = 3,
    Accepted = 4,
    Running = 5,
    /// The ApplicationMaster has unregistered, with any [`FinalStatus`].
    Finished = 6,
    Failed = 7,
    Killed = 8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub enum FinalStatus {
    Undefined = 0,
    Succeeded = 1,
    Failed = 2,
    Killed = 3,
}

impl Report {
    pub fn has_ended(&self) -> bool {
        self.state() >= State::Finished
    }

    pub fn master_port(&self) -> Option<u16> {
        self.port.try_into().ok().filter(|&port| port > 0 && self.state() == State::Running)
    }

    /// Why there is no ApplicationMaster.
    pub fn obstacle(&self) -> String {
        let Self { id, queue, diagnostics, .. } = self;
        // Figures on every partition of the cluster follow.
        let cause = diagnostics.split("Details :").next().unwrap_or_default().trim();
        format!("{id} is waiting for its ApplicationMaster in queue {queue}: {cause}")
    }
}

impl LocalResource {
    pub const FILE: u32 = 2;
    /// Cached for one user's applications.
    pub const PRIVATE: u32 = 2;
    pub const APPLICATION: u32 = 3;
}

/// As Hadoop numbers them: from 1 for the lowest to 5.
impl From<job::Priority> for Priority {
    fn from(priority: job::Priority) -> Self {
        Self { value: 5 - priority as i32 }
    }
}

impl From<Token> for user::Token {
    fn from(Token { identifier, password, kind, service }: Token) -> Self {
        Self::new(identifier, password, kind, service)
    }
}
