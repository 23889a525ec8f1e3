//! The jobs that are submitted, and what their tasks do.

use std::collections::BTreeMap;

use millrun::model::{JobId, Location, Settings, Split, TaskId, TaskKind};
use millrun::runner::protocol::JobContext;
use millrun_jobtracker::core::Event;
use millrun_protocol::job::{JobBrief, JobSpec, Policy};
use millrun_protocol::report::JobReport;

use super::Sim;
use super::output::Output;

#[derive(Clone, Default)]
pub struct Shape {
    splits: Vec<Split>,
    reduces: u32,
    settings: Settings,
    user: String,
    /// Each attempt at a map gives other output.
    pub(super) is_random: bool,
    /// These tasks always fail, and every task does on this tracker.
    pub(super) poisoned: Vec<(TaskKind, u32)>,
    pub(super) bad_tracker: Option<String>,
}

pub fn maps(count: u32) -> Shape {
    let splits = (0..count).map(|place| Split { place, ..Split::default() }).collect();
    Shape { splits, ..Shape::default() }
}

impl Shape {
    pub fn reduces(self, reduces: u32) -> Self {
        Self { reduces, ..self }
    }

    /// One host for each map.
    pub fn stored_on(mut self, hosts: &[&str]) -> Self {
        self.splits
            .iter_mut()
            .zip(hosts)
            .for_each(|(split, &host)| split.hosts = vec![host.into()]);
        self
    }

    pub fn set(mut self, name: &str, value: impl std::fmt::Display) -> Self {
        self.settings.set(name, value);
        self
    }

    pub fn by(self, user: &str) -> Self {
        Self { user: user.into(), ..self }
    }

    pub fn with_random_maps(self) -> Self {
        Self { is_random: true, ..self }
    }

    pub fn poison(mut self, kind: TaskKind, index: u32) -> Self {
        self.poisoned.push((kind, index));
        self
    }

    pub fn failing_on(self, tracker: &str) -> Self {
        Self { bad_tracker: Some(tracker.into()), ..self }
    }
}

pub struct Job {
    pub shape: Shape,
    pub spec: JobSpec,
    pub output: Output,
    /// What really happened, which is all that may be held against a task.
    pub failures: BTreeMap<TaskId, u32>,
    pub failed_fetches: u32,
    /// Segments that reduces found copied ahead, and moves that trackers were told of.
    pub prefetched: usize,
    pub moves_told: usize,
    pub was_told_to_die: bool,
    pub end: Option<JobReport>,
}

impl Sim {
    pub fn submit(&mut self, shape: Shape) -> JobId {
        self.try_submit(shape).expect("the master is up")
    }

    /// `None` if the master went down before it had the job on disk.
    pub fn try_submit(&mut self, shape: Shape) -> Option<JobId> {
        let id = JobId { epoch: self.master.epoch, number: self.next_serial() as u32 };
        let brief = JobBrief {
            id,
            context: JobContext { reduces: shape.reduces, ..JobContext::default() },
            policy: Policy::new(&shape.settings).unwrap(),
            output: Location::parse(format!("/{id}")).unwrap(),
            program: Default::default(),
            shipments: Vec::new(),
            staging_root: None,
        };
        let spec = JobSpec {
            brief: brief.into(),
            user: shape.user.clone(),
            splits: shape.splits.iter().cloned().collect(),
        };
        let job = Job {
            shape,
            spec: spec.clone(),
            output: Output::default(),
            failures: BTreeMap::new(),
            failed_fetches: 0,
            prefetched: 0,
            moves_told: 0,
            was_told_to_die: false,
            end: None,
        };
        self.jobs.insert(id, job);
        self.tell_master(Event::Submit(spec));
        if !self.master.has_stored(id) {
            self.jobs.remove(&id);
        }
        self.jobs.contains_key(&id).then_some(id)
    }

    pub fn kill(&mut self, job: JobId) {
        self.job(job).was_told_to_die = true;
        self.tell_master(Event::Kill(job));
    }

    pub(super) fn job(&mut self, job: JobId) -> &mut Job {
        self.jobs.get_mut(&job).expect("only jobs that are on disk reach a tracker")
    }
}
