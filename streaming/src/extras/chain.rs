//! Commands that follow a mapper or a reducer within its task, as in Hadoop's `ChainMapper` and
//! `ChainReducer`. Each reads what the one before it prints, and the failure of any is the task's.

use anyhow::Result;
use millrun::Settings;

use super::Feed;
use crate::child::Wire;
use crate::names;
use crate::record::Sink;
use crate::role::Role;
use crate::step::{Attempt, Step};

/// The setting for the command that is `number` places after the role's own.
pub fn setting(role: Role, number: usize) -> String {
    format!("{}{role}.{number}.streamprocessor", names::FOLLOWER_PREFIX)
}

/// For each of a role's commands, settings under which it is the only one. Empty if it is anyway.
pub fn links(role: Role, settings: &Settings) -> Result<Vec<Settings>> {
    let mut links: Vec<Settings> = Vec::new();
    for command in (1..).map_while(|number| settings.get(&setting(role, number))) {
        let (into, out_of) = (Wire::input_setting(role), Wire::output_setting(role));
        // Lines pass whole, with no tab added.
        let between = match Wire::out_of(role, settings)? {
            Wire::Binary(_) => settings.get(out_of).unwrap_or_default(),
            _ => "keyonlytext",
        };
        let mut before = links.pop().unwrap_or_else(|| settings.clone());
        before.set(out_of, between);
        let mut next = settings.clone();
        next.set(into, between);
        next.set(role.command_setting(), command);
        links.extend([before, next]);
    }
    Ok(links)
}

/// Passes what `feed` gives through the steps of `links` into `sink`.
pub fn run(
    role: Role,
    attempt: Attempt,
    links: &[Settings],
    mut sink: &mut dyn Sink,
    feed: Feed,
) -> Result<()> {
    let Some((settings, before)) = links.split_last() else { return feed(sink) };
    let mut step = Step::start(role, Attempt { settings, ..attempt }, &mut sink)?;
    let fed = run(role, attempt, before, &mut step, feed);
    step.finish(fed)
}
