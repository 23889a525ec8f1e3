//! YARN's three protocols: a client's, an ApplicationMaster's, and a NodeManager's.

mod client;
mod ids;
pub mod messages;
mod node_manager;
mod rpc;
mod scheduler;

pub use client::ResourceManager;
pub use ids::{ApplicationId, AttemptId, ContainerId};
pub use node_manager::NodeManagers;
pub use rpc::CallError;
pub use scheduler::{Asks, SCHEDULER_TOKEN, Scheduler};
