//! The three places in a job where a command or a built-in class can run.

use std::fmt;

use anyhow::Result;
use millrun::Settings;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use crate::builtin::{self, Class};
use crate::names;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Mapper,
    Combiner,
    Reducer,
}

/// What runs in a role.
pub enum Processor {
    Command(Vec<u8>),
    Class(Class),
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Mapper, Self::Combiner, Self::Reducer];

    pub fn name(self) -> &'static str {
        ["mapper", "combiner", "reducer"][self as usize]
    }

    pub fn command_setting(self) -> &'static str {
        [names::MAPPER, names::COMBINER, names::REDUCER][self as usize]
    }

    fn class_setting(self) -> &'static str {
        [names::MAPPER_CLASS, names::COMBINER_CLASS, names::REDUCER_CLASS][self as usize]
    }

    pub fn set_command(self, settings: &mut Settings, command: &[u8]) {
        store_command(settings, self.command_setting(), command);
    }

    pub fn set_class(self, settings: &mut Settings, class: &str) {
        self.clear(settings);
        settings.set(self.class_setting(), class);
    }

    pub fn clear(self, settings: &mut Settings) {
        settings.remove(self.command_setting());
        settings.remove(self.class_setting());
    }

    pub fn processor(self, settings: &Settings) -> Result<Option<Processor>> {
        if let Some(command) = stored_command(settings, self.command_setting()) {
            return Ok(Some(Processor::Command(command)));
        }
        let class = settings.get(self.class_setting());
        class.map(|class| builtin::classes(self).get(class).map(Processor::Class)).transpose()
    }
}

/// Stores a command URL-encoded, as Hadoop does, which keeps `${...}` and any bytes intact.
pub fn store_command(settings: &mut Settings, name: &str, command: &[u8]) {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
    settings.set(name, percent_encode(command, ESCAPED));
}

pub fn stored_command(settings: &Settings, name: &str) -> Option<Vec<u8>> {
    settings.get(name).map(|command| percent_decode_str(&command.replace('+', " ")).collect())
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
