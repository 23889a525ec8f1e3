//! The typed API: turns a job's functions into a [`Program`](crate::runner::Program).
//!
//! A map task's records flow `source` → [`Emitter`] → `combine` → `route` → the engine's collector.
//! `chain`, `sorted`, `join` and `broadcast` are built on that, and a `pipeline` has many `step`s.

mod broadcast;
mod builder;
mod chain;
mod combine;
mod emitter;
mod harness;
mod input;
mod join;
mod pipeline;
mod ready;
mod route;
mod sorted;
mod source;
mod stage;
mod step;
mod traced;
mod values;

pub use broadcast::{Lookup, WithLookup};
pub use builder::{Job, Mapped, Reading};
pub use emitter::Emitter;
pub use harness::Harness;
pub use input::{Dataset, Input};
pub use join::Joined;
pub use pipeline::Pipeline;
pub use ready::Ready;
pub use route::{Derived, DerivedKey};
pub use sorted::SortedValues;
pub use values::Values;
