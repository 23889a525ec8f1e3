//! A real YARN. The tests share it and harm it, so `scripts/interop yarn` runs one at a time.

mod errors;
mod faults;
mod harness;
mod jobs;
mod kerberos;
