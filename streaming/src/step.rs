//! Runs a mapper, combiner or reducer between its records and a sink.

use anyhow::Result;
use millrun::model::Split;
use millrun::{Settings, Task};

use crate::builtin::{Builtin, Class};
use crate::child::Pipe;
use crate::record::{Sink, Writable};
use crate::role::{Processor, Role};

/// A task, and its input if it is a map.
#[derive(Clone, Copy)]
pub struct Attempt<'t> {
    pub task: &'t Task,
    pub split: Option<&'t Split>,
    /// The task's own, or those for one of its inputs or commands.
    pub settings: &'t Settings,
}

pub enum Step<'a, S> {
    Identity(&'a mut S),
    Builtin(Box<dyn Builtin>, &'a mut S),
    Command(Box<Pipe<'a, S>>),
}

impl<'a, S: Sink> Step<'a, S> {
    pub fn start(role: Role, attempt: Attempt<'a>, sink: &'a mut S) -> Result<Self> {
        let settings = attempt.settings;
        Ok(match role.processor(settings)? {
            None | Some(Processor::Class(Class::Identity)) => Self::Identity(sink),
            Some(Processor::Class(Class::Other(create))) => {
                Self::Builtin(create(role, settings)?, sink)
            }
            Some(Processor::Command(command)) => {
                Self::Command(Box::new(Pipe::start(role, &command, attempt, sink)?))
            }
        })
    }

    /// Ends the step, given how feeding it went.
    pub fn finish(self, fed: Result<()>) -> Result<()> {
        match self {
            Self::Identity(_) => fed,
            Self::Builtin(mut builtin, sink) => fed.and_then(|()| builtin.finish(sink)),
            Self::Command(pipe) => pipe.finish(fed),
        }
    }
}

impl<S: Sink> Sink for Step<'_, S> {
    #[inline(always)]
    fn put(&mut self, key: Writable, value: Writable) -> Result<()> {
        self.put_times(key, value, 1)
    }

    #[inline(always)]
    fn put_times(&mut self, key: Writable, value: Writable, times: u64) -> Result<()> {
        match self {
            Self::Identity(sink) => (0..times).try_for_each(|_| sink.put(key, value)),
            Self::Builtin(builtin, sink) => {
                (0..times).try_for_each(|_| builtin.put(key, value, *sink))
            }
            Self::Command(pipe) => pipe.put_times(key, value, times),
        }
    }
}
