//! The kinds of a job's input, as each split names its own.

use std::borrow::Cow;

use millrun::Settings;
use millrun::model::Split;

use crate::extras::chain;
use crate::names;
use crate::role::Role;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Source {
    /// Whether it holds an earlier stage's keys and values, whatever format the job names.
    pub is_interim: bool,
    /// Of a join.
    pub is_right: bool,
}

impl Source {
    pub fn of(split: &Split) -> Self {
        Self::numbered(split.source)
    }

    pub fn numbered(number: u32) -> Self {
        Self { is_interim: number & 1 != 0, is_right: number & 2 != 0 }
    }

    pub fn number(self) -> u32 {
        u32::from(self.is_interim) | u32::from(self.is_right) << 1
    }

    /// The settings of a job that would have no other input.
    pub fn settings(self, job: &Settings) -> Cow<'_, Settings> {
        let mut settings = Cow::Borrowed(job);
        if self.is_interim {
            settings.to_mut().set(names::INPUT_FORMAT, "SequenceFileInputFormat");
            settings.to_mut().set(names::IGNORE_KEY, false);
        }
        if let Some(command) = job.get(names::RIGHT_MAPPER).filter(|_| self.is_right) {
            settings.to_mut().set(names::MAPPER, command);
            settings.to_mut().remove(&chain::setting(Role::Mapper, 1));
        }
        settings
    }
}
