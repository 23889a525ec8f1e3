//! End-to-end tests of the real binary, against answers from POSIX tools.

mod api;
mod bad_input;
mod bundles;
mod cluster;
mod debugging;
mod examples;
mod faults;
mod formats;
mod fs;
mod harness;
mod library;
mod operating;
mod shims;
mod stores;
mod streaming;
mod streaming_conformance;
mod streaming_errors;
mod tables;
mod web;
mod yarn;
