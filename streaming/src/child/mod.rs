//! A user's command as a child process.

mod capture;
mod environment;
mod key_split;
mod launch;
mod lines;
mod pipe;
mod process;
mod repeats;
mod reporter;
pub mod script;
mod wire;
mod words;

pub use capture::{Captured, ENV_CAPTURE};
pub use environment::user_variables;
pub use key_split::KeySplit;
pub use pipe::{Pipe, Protocol};
pub use wire::{Encoder, Wire};
pub use words::word_ranges;
