//! What a job may put around its commands: more commands, a join, and folders in its output. Each is
//! a [`Sink`] in front of another, so a job without them pays nothing.

pub mod chain;
pub mod folders;
pub mod join;

use anyhow::Result;

use crate::record::Sink;

/// Gives records to the sink that it is handed.
pub type Feed<'a> = &'a mut dyn FnMut(&mut dyn Sink) -> Result<()>;
