//! Measures the JobTracker on clusters larger than any at hand. `bench/run --scale` runs it.

mod connections;
mod fixture;
mod simulated;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
enum Command {
    /// Times each step of the core alone, in simulated time
    Core(fixture::Size),
    /// Plays many trackers, each with its own connection to a real JobTracker
    Connections(connections::Arguments),
}

fn main() -> Result<()> {
    let figures = match Command::parse() {
        Command::Core(size) => simulated::run(size),
        Command::Connections(arguments) => connections::run(arguments),
    };
    figures.map(|figures| println!("{figures:#}"))
}
