//! Calls that only some systems or processors have, each with a portable fall-back. All of
//! Millrun's `unsafe` code is here.
#![allow(unsafe_code)]

mod files;
mod memory;
mod process;
mod vector;

pub use files::*;
pub use memory::*;
pub use process::*;
pub use vector::*;
