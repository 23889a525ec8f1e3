//! One tracker, as the master knows it.

use std::collections::{BTreeSet, VecDeque};

use millrun::model::JobId;
use millrun_protocol::command::Duty;
use millrun_protocol::heartbeat::{Action, Condition, TrackerInfo};
use millrun_protocol::report::{TrackerState, TrackerStatus};

use crate::core::Time;

pub struct Tracker {
    pub info: TrackerInfo,
    pub last_beat: u64,
    pub last_heard: Time,
    /// When it is given up, unless it beats first.
    pub expires: Time,
    /// When its earliest expiry timer fires.
    pub next_check: Time,
    /// The jobs that it has tasks or files of.
    pub jobs: BTreeSet<JobId>,
    pub(super) is_connected: bool,
    pub(super) condition: Condition,
    pub(super) duty: Duty,
    pub(super) busy_slots: u32,
    pub(super) reserved_mb: u64,
    pub(super) is_in_line: bool,
    pub(super) shuns: u32,
    /// Actions that it has not confirmed, and how many came before them.
    pub(super) outbox: VecDeque<Action>,
    pub(super) confirmed: u64,
    /// The beat that waits for a reply, and whether it may wait on with nothing to send.
    pub(super) open_beat: Option<(u64, bool)>,
}

impl Tracker {
    pub(super) fn new(info: TrackerInfo, duty: Duty) -> Self {
        Self {
            info,
            last_beat: 0,
            last_heard: 0,
            expires: 0,
            next_check: Time::MAX,
            jobs: BTreeSet::new(),
            is_connected: false,
            condition: Condition::default(),
            duty,
            busy_slots: 0,
            reserved_mb: 0,
            is_in_line: false,
            shuns: 0,
            outbox: VecDeque::new(),
            confirmed: 0,
            open_beat: None,
        }
    }

    pub fn is_connected(&self) -> bool {
        self.is_connected
    }

    pub fn is_leaving(&self) -> bool {
        self.condition.is_leaving
    }

    pub fn duty(&self) -> Duty {
        self.duty
    }

    pub fn is_usable(&self) -> bool {
        self.is_able() && self.duty == Duty::Working && !self.is_leaving()
    }

    /// Usable, or kept from tasks only because it is draining.
    pub(super) fn is_able(&self) -> bool {
        self.is_connected && self.duty != Duty::Excluded && self.condition.sickness.is_none()
    }

    /// The most memory that one task may ask for.
    pub(super) fn largest_task_mb(&self) -> u64 {
        if self.info.takes_any_task { u64::MAX } else { self.info.memory_mb }
    }

    pub fn can_ever_fit(&self, task_mb: u64) -> bool {
        task_mb <= self.largest_task_mb()
    }

    pub fn can_fit(&self, task_mb: u64) -> bool {
        self.reserved_mb + task_mb <= self.info.memory_mb
            || self.busy_slots == 0 && self.can_ever_fit(task_mb)
    }

    pub(super) fn status(&self, is_needed: bool, is_blacklisted: bool) -> TrackerStatus {
        let state = match self.duty {
            _ if !self.is_connected => TrackerState::Lost,
            Duty::Excluded => TrackerState::Excluded,
            duty if duty == Duty::Draining || self.is_leaving() => match is_needed {
                true => TrackerState::Draining,
                false => TrackerState::Drained,
            },
            _ if self.condition.sickness.is_some() => TrackerState::Unhealthy,
            _ if is_blacklisted => TrackerState::Blacklisted,
            _ => TrackerState::Healthy,
        };
        TrackerStatus {
            name: self.info.name.clone(),
            rack: self.info.rack.clone(),
            address: self.info.shuffle_address.clone(),
            state,
            note: self.condition.sickness.clone(),
            slots: self.info.slots,
            busy_slots: self.busy_slots.min(self.info.slots),
            memory_mb: self.info.memory_mb,
            reserved_mb: self.reserved_mb,
            last_heard_ms: self.last_heard,
        }
    }
}
