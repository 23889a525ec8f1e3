//! The typed API: turns a job's functions into a [`Program`](crate::runner::Program).
//!
//! A map task's records flow `source` → [`Emitter`] → `combine` → `route` → the engine's collector.

mod builder;
mod combine;
mod emitter;
mod harness;
mod input;
mod pipeline;
mod ready;
mod route;
mod sample;
mod source;
mod stage;
mod step;
mod traced;
mod values;

pub use builder::{Job, Mapped, Reading};
pub use emitter::Emitter;
pub use harness::Harness;
pub use input::{Dataset, Input};
pub use pipeline::Pipeline;
pub use ready::Ready;
pub use route::{Derived, DerivedKey};
pub use values::Values;
