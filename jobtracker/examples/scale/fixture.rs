//! A cluster and a job like those on HDFS: 40 trackers in a rack, and three copies of each block.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use millrun::model::{
    AttemptId, Counters, InputFile, JobId, Location, Range, Settings, Split, TaskKind, counters,
};
use millrun::runner::protocol::{JobContext, OutputFile};
use millrun_protocol::heartbeat::{AttemptEnd, Log, Outcome, Success, TrackerInfo};
use millrun_protocol::job::{JobBrief, JobSpec, Policy};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;

const BLOCK_BYTES: u64 = 128 << 20;
const BLOCKS_IN_FILE: u32 = 8;
const RACK_SIZE: u32 = 40;
const SLOTS: u32 = 8;

#[derive(Args, Clone, Copy)]
pub struct Size {
    #[arg(long)]
    pub trackers: u32,
    #[arg(long)]
    pub maps: u32,
    #[arg(long)]
    pub reduces: u32,
    /// How long a task takes on average
    #[arg(long, default_value = "10")]
    task_seconds: f64,
}

impl Size {
    pub fn job(&self, id: JobId) -> Result<JobSpec> {
        let brief = JobBrief {
            id,
            context: JobContext { reduces: self.reduces, ..JobContext::default() },
            policy: Policy::new(&Settings::default())?,
            output: Location::parse(format!("hdfs://namenode:8020/output/{id}"))?,
            program: Default::default(),
            shipments: Vec::new(),
            staging_root: None,
        };
        let input = Location::parse("hdfs://namenode:8020/warehouse/visits/day=2027-01-01")?;
        let mut random = Pcg64::seed_from_u64(0);
        let split = |place: u32| {
            let file = InputFile {
                location: input.join(format!("part-{:06}", place / BLOCKS_IN_FILE)),
                len: u64::from(BLOCKS_IN_FILE) * BLOCK_BYTES,
                tag: format!("{}-1798913058123", place / BLOCKS_IN_FILE),
                block_bytes: BLOCK_BYTES,
            };
            let start = u64::from(place % BLOCKS_IN_FILE) * BLOCK_BYTES;
            let copies = [(); 3].map(|()| random.random_range(0..self.trackers));
            Split {
                hosts: copies.map(host).into(),
                racks: copies.map(rack).into(),
                place,
                ..Split::new(vec![Range { file: Some(file), start, len: BLOCK_BYTES }])
            }
        };
        let splits = (0..self.maps).map(split).collect();
        Ok(JobSpec { brief: brief.into(), user: "bench".into(), splits })
    }

    pub fn duration_of(&self, attempt: AttemptId, random: &mut Pcg64) -> Duration {
        match attempt.task.kind {
            TaskKind::Setup | TaskKind::Cleanup => Duration::from_millis(5),
            _ => Duration::from_secs_f64(self.task_seconds * random.random_range(0.2..1.8)),
        }
    }

    /// `digest` is that of the map output which a reduce has read.
    pub fn success_of(&self, attempt: AttemptId, digest: u64) -> AttemptEnd {
        let last_stage = if self.reduces > 0 { TaskKind::Reduce } else { TaskKind::Map };
        let part = || OutputFile { name: format!("part-{:05}", attempt.task.index), len: 1 };
        let success = Success {
            counters: task_counters(),
            files: (attempt.task.kind == last_stage).then(part).into_iter().collect(),
            digest: if attempt.task.kind == TaskKind::Reduce { digest } else { 0 },
            ..Success::default()
        };
        AttemptEnd { attempt, outcome: Outcome::Succeeded(success), log: Log::default() }
    }
}

pub fn tracker(number: u32) -> TrackerInfo {
    TrackerInfo {
        name: host(number),
        rack: rack(number),
        slots: SLOTS,
        memory_mb: 64 << 10,
        takes_any_task: false,
        shuffle_address: "127.0.0.1:0".into(),
    }
}

pub fn task_counters() -> Counters {
    use counters::*;
    let mut all = Counters::default();
    for name in [
        MAP_INPUT_RECORDS,
        MAP_OUTPUT_RECORDS,
        MAP_OUTPUT_BYTES,
        COMBINE_INPUT_RECORDS,
        COMBINE_OUTPUT_RECORDS,
        SPILLED_RECORDS,
        BYTES_READ,
    ] {
        all.add(name, 1_000_000);
    }
    all
}

pub fn milliseconds(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1e3
}

fn host(tracker: u32) -> String {
    format!("node-{tracker:05}.example")
}

fn rack(tracker: u32) -> String {
    format!("/rack-{:03}", tracker / RACK_SIZE)
}
