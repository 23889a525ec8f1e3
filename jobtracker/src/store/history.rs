//! Decides which of the jobs that have ended are kept.

use std::collections::VecDeque;

use millrun::model::JobId;

use crate::core::Time;

/// A client must have time to hear how its job ended, however busy the cluster is.
const GRACE_MS: u64 = 10_000;

/// The oldest job goes while any of these is exceeded.
#[derive(Clone, Copy, Debug)]
pub struct Retention {
    pub jobs: usize,
    pub age_ms: u64,
    pub bytes: u64,
}

impl Default for Retention {
    fn default() -> Self {
        Self { jobs: 1_000, age_ms: u64::MAX, bytes: u64::MAX }
    }
}

struct Kept {
    job: JobId,
    ended: Time,
    bytes: u64,
    /// Of those, the ones that only a replay needs.
    case_bytes: u64,
}

#[derive(Default)]
pub struct History {
    pub retention: Retention,
    oldest_first: VecDeque<Kept>,
    bytes: u64,
    case_bytes: u64,
}

impl History {
    pub fn add(&mut self, job: JobId, ended: Time, bytes: u64, case_bytes: u64) {
        self.bytes += bytes;
        self.case_bytes += case_bytes;
        self.oldest_first.push_back(Kept { job, ended, bytes, case_bytes });
    }

    /// Cases get half of the room, so that one large bundle cannot push all reports out. The oldest
    /// goes first, after any that could never fit.
    pub fn take_surplus_case(&mut self) -> Option<JobId> {
        let room = Some(self.retention.bytes / 2).filter(|&room| self.case_bytes > room)?;
        let first_over = |bytes| self.oldest_first.iter().position(|it| it.case_bytes > bytes);
        let place = first_over(room).or_else(|| first_over(0))?;
        let kept = &mut self.oldest_first[place];
        let freed = std::mem::take(&mut kept.case_bytes);
        for total in [&mut kept.bytes, &mut self.bytes, &mut self.case_bytes] {
            *total -= freed;
        }
        Some(kept.job)
    }

    /// When the oldest job is to go.
    pub fn next_expiry(&self) -> Option<Time> {
        let Retention { jobs, age_ms, bytes } = self.retention;
        let is_over = self.oldest_first.len() > jobs || self.bytes > bytes;
        let stay = if is_over { GRACE_MS } else { age_ms.max(GRACE_MS) };
        Some(self.oldest_first.front()?.ended.saturating_add(stay))
    }

    pub fn take_expired(&mut self, now: Time) -> Option<JobId> {
        self.next_expiry().filter(|&expiry| expiry <= now)?;
        let oldest = self.oldest_first.pop_front()?;
        self.bytes -= oldest.bytes;
        self.case_bytes -= oldest.case_bytes;
        Some(oldest.job)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expired(retention: Retention, now: Time) -> Vec<u32> {
        let mut history = History { retention, ..History::default() };
        for number in 0..4 {
            history.add(JobId { epoch: 1, number }, u64::from(number) * 60_000, 100, 0);
        }
        std::iter::from_fn(|| history.take_expired(now)).map(|job| job.number).collect()
    }

    #[test]
    fn cases_go_before_any_report_does() {
        let retention = Retention { bytes: 1_000, ..Retention::default() };
        let mut history = History { retention, ..History::default() };
        for (number, case_bytes) in (0..).zip([0, 200, 200, 5_000, 200]) {
            history.add(JobId { epoch: 1, number }, 0, 10 + case_bytes, case_bytes);
        }
        let shed = std::iter::from_fn(|| history.take_surplus_case()).map(|job| job.number);
        assert_eq!(shed.collect::<Vec<_>>(), [3, 1]);
        assert_eq!(history.take_expired(GRACE_MS), None);
    }

    #[test]
    fn the_oldest_jobs_go_by_count_size_or_age_but_never_at_once() {
        let (all, now) = (Retention::default(), 180_000);
        assert_eq!(expired(all, now), [0; 0]);
        assert_eq!(expired(Retention { jobs: 3, ..all }, now), [0]);
        assert_eq!(expired(Retention { bytes: 250, ..all }, now), [0, 1]);
        assert_eq!(expired(Retention { age_ms: 100_000, ..all }, now), [0, 1]);
        assert_eq!(expired(Retention { bytes: 0, ..all }, now), [0, 1, 2]);
    }
}
