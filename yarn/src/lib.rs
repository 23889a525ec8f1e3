//! Millrun as an application on Apache YARN.
//!
//! A `client` fills the application's `home` on HDFS and submits it. Each `container` runs this
//! binary: the first as `master`, which is an `office` (the usual JobTracker, its directory in a
//! `mirror` on HDFS) that asks for more containers, and those as `worker`, the usual TaskTracker.
//! All speak to YARN through `api`.

mod api;
mod client;
mod container;
mod home;
mod master;
mod mirror;
mod office;
mod size;
mod worker;

pub use api::ApplicationId;
pub use client::{Application, Cluster, Links, Listeners};
pub use container::COMMAND;
pub use master::run as run_master;
pub use worker::run as run_worker;
