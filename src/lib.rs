//! Write a MapReduce job as an ordinary Rust program.
//!
//! ```no_run
//! use millrun::{Emitter, Job, Output, Result, TextLines, Values};
//!
//! fn tokenize(line: &[u8], out: &mut Emitter<&[u8], u64>) -> Result<()> {
//!     for word in millrun::words(line) {
//!         out.emit(word, 1);
//!     }
//!     Ok(())
//! }
//!
//! fn total(word: &[u8], counts: Values<u64>, out: &mut Output) -> Result<()> {
//!     out.emit(word, counts.sum::<u64>());
//!     Ok(())
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     Job::new("wordcount")
//!         .read(TextLines)
//!         .map(tokenize)
//!         .fold(|total, count| *total += count)
//!         .reduce(total)
//!         .run_from_args()
//! }
//! ```
//!
//! The program runs once to plan the job and once more in every task runner, each time with the
//! same arguments. So `main` should only describe the job; the work belongs in its functions.
//!
//! | To | See |
//! | --- | --- |
//! | Describe a job | [`Job`], then [`Reading`], [`Mapped`] and [`Ready`] |
//! | Use settings, counters and shipped files | [`Task`] |
//! | Sort a key's values | [`Mapped::reduce_sorted`] |
//! | Join | [`Mapped::join`], [`Reading::broadcast`] |
//! | Write to many folders | [`Output::named`], [`Output::by_key`] |
//! | Run many jobs as one | [`Ready::then`], [`Job::pipeline`], [`Records`] |

// The modules are layered: each uses only those listed before it.
//   sys, model, types, runner::protocol, task, trace, scanner, codec, writable, sequence, input,
//   output and tables (which use each other), engine, runner, api
// The hidden ones are shared with Millrun's other crates and are not part of the job API.
mod api;
#[doc(hidden)]
pub mod codec;
#[doc(hidden)]
pub mod engine;
pub mod input;
#[doc(hidden)]
pub mod model;
#[doc(hidden)]
pub mod output;
mod positions;
#[doc(hidden)]
pub mod runner;
mod scanner;
#[doc(hidden)]
pub mod sequence;
#[doc(hidden)]
pub mod store;
#[doc(hidden)]
pub mod sys;
pub mod tables;
mod task;
#[cfg(test)]
mod testing;
#[doc(hidden)]
pub mod trace;
#[doc(hidden)]
pub mod types;
pub mod writable;

pub use anyhow::{Context, Error, Result, anyhow, bail, ensure};
pub use api::*;
pub use codec::Codec;
pub use input::{InputFormat, Rows, TextLines, words};
pub use model::Settings;
pub use output::{Output, OutputFormat, Records};
pub use positions::positions;
pub use runner::args;
pub use task::{Counter, Task};
pub use types::{Key, Serde, SerdeValue, Text, Value};
pub use writable::Writable;
