//! The trackers as an operator sees and directs them.

use std::collections::{BTreeMap, BTreeSet};

use millrun::model::JobId;
use millrun_protocol::command::Duty;
use millrun_protocol::heartbeat::TrackerId;
use millrun_protocol::report::TrackerStatus;

use super::Trackers;

impl Trackers {
    pub fn has_heard_of(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
            || self.lost.contains_key(name)
            || self.duties.contains_key(name)
    }

    pub fn duties(&self) -> &BTreeMap<String, Duty> {
        &self.duties
    }

    /// Returns the trackers that have the name now.
    pub fn set_duty(&mut self, name: String, duty: Duty) -> Vec<TrackerId> {
        let named: Vec<_> = self.by_name.get(&name).into_iter().flatten().copied().collect();
        for &id in &named {
            self.change(id, |tracker| tracker.duty = duty);
            self.get_in_line(id);
        }
        match duty {
            Duty::Working => self.duties.remove(&name),
            _ => self.duties.insert(name, duty),
        };
        named
    }

    /// `is_needed` says whether a job would lose work with a tracker.
    pub fn status(&self, is_needed: impl Fn(TrackerId, JobId) -> bool) -> Vec<TrackerStatus> {
        let present = self.all.iter().map(|(&id, tracker)| {
            let is_needed = tracker.jobs.iter().any(|&job| is_needed(id, job));
            tracker.status(is_needed, self.blacklisted.contains(&id))
        });
        let is_absent = |name: &&String| !self.by_name.contains_key(*name);
        let absent: BTreeSet<_> =
            self.lost.keys().chain(self.duties.keys()).filter(is_absent).collect();
        let absent = absent.into_iter().map(|name| {
            let mut status = self.lost.get(name).cloned().unwrap_or_default();
            let duty =
                self.duties.get(name).map(|duty| format!("it is still {duty:?}").to_lowercase());
            status.note =
                status.note.into_iter().chain(duty).reduce(|one, other| one + "; " + &other);
            TrackerStatus { name: name.clone(), ..status }
        });
        let mut all: Vec<_> = present.chain(absent).collect();
        all.sort_by(|one, other| one.name.cmp(&other.name));
        all
    }

    /// Why no task can start, if no tracker is usable.
    pub fn outage(&self) -> Option<String> {
        if !self.usable.is_empty() {
            return None;
        }
        let connected = || self.all.values().filter(|tracker| tracker.is_connected);
        let sick =
            connected().find_map(|it| Some((&it.info.name, it.condition.sickness.as_ref()?)));
        Some(match (sick, connected().next()) {
            (Some((name, cause)), _) => format!("no TaskTracker is healthy ({name}: {cause})"),
            (None, Some(_)) => "every TaskTracker is draining or excluded\n\
                                help: `millrun cluster resume NAME` puts one back to work"
                .into(),
            (None, None) => {
                "no TaskTracker is connected\nhelp: start one with `millrun tasktracker`".into()
            }
        })
    }
}
