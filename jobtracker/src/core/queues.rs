//! Whose turn it is: first a queue, then a job in it.
//!
//! Queues that are short of their guarantee come first, the one furthest short before the others.
//! The rest follow by slots held per weight. Nothing is taken away from a running task.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::{Either, Itertools};
use millrun::model::JobId;
use millrun_protocol::job::Priority;
use millrun_protocol::report::{QueueOrder, QueueRules, QueueStatus};

use super::rules::{DEFAULT_QUEUE, Rules};

/// What a job holds and wants.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Need {
    pub priority: Priority,
    /// Its tasks or, if that is more, the slots whose share of the memory they take.
    pub slots: u32,
    /// From its first map or reduce on, it counts against the limits on running jobs.
    pub has_started: bool,
    pub wants_slot: bool,
}

/// Lower is sooner. The number is the job's slots in a fair queue, and otherwise zero.
type Rank = (Priority, u32, JobId);

#[derive(Clone)]
struct Place {
    queue: Arc<str>,
    user: Arc<str>,
    need: Need,
}

#[derive(Default)]
struct Usage {
    jobs: u32,
    running_jobs: u32,
    slots: u32,
    /// Breaks ties, so that equals take turns even on one slot.
    last_served: u64,
}

#[derive(Default)]
struct User {
    usage: Usage,
    /// The jobs that want a slot: those that have yet to start, and those that have started.
    hungry: [BTreeSet<Rank>; 2],
}

#[derive(Default)]
struct Queue {
    rules: QueueRules,
    usage: Usage,
    users: BTreeMap<Arc<str>, User>,
}

#[derive(Default)]
pub struct Queues {
    rules: Rules,
    /// Also those that the rules no longer have, until their jobs have ended.
    all: BTreeMap<Arc<str>, Queue>,
    places: BTreeMap<JobId, Place>,
    served: u64,
}

/// Jobs coming and going.
impl Queues {
    pub fn set_rules(&mut self, rules: Rules) {
        self.rules = rules;
        self.all.clear();
        for (job, place) in self.places.clone() {
            self.count_in(job, &place);
        }
    }

    /// The queue for a job that asks for `wanted`. As in Hadoop, `root.a.b` and `b` may name `a.b`.
    pub fn name_for<'a>(&'a self, wanted: Option<&'a str>) -> &'a str {
        let wanted = wanted.filter(|_| !self.rules.queues.is_empty()).unwrap_or(DEFAULT_QUEUE);
        let wanted = wanted.strip_prefix("root.").unwrap_or(wanted);
        let named = self.names().filter(|name| name.rsplit('.').next() == Some(wanted));
        named.exactly_one().unwrap_or(wanted)
    }

    /// Why one more job cannot join `name`.
    pub fn refusal(&self, name: &str) -> Option<String> {
        let jobs = self.all.get(name).map_or(0, |queue| queue.usage.jobs);
        let limit = self.rules.queues.get(name).and_then(|rules| rules.max_jobs);
        if !self.names().any(|known| known == name) {
            Some(format!(
                "there is no queue {name:?}\nhelp: set mapreduce.job.queuename to one of: {}",
                self.names().join(", ")
            ))
        } else if self.places.len() >= self.rules.max_jobs as usize {
            Some(format!(
                "the cluster is at its limit of {} running and waiting jobs\n\
                 help: submit again later, or raise the JobTracker's max_jobs",
                self.rules.max_jobs
            ))
        } else {
            limit.filter(|&limit| jobs >= limit).map(|limit| {
                format!(
                    "queue {name} is at its limit of {limit} running and waiting jobs\n\
                     help: submit again later or to another queue, or raise its max_jobs"
                )
            })
        }
    }

    pub fn add(&mut self, job: JobId, queue: &str, user: &str) {
        let place = Place { queue: queue.into(), user: user.into(), need: Need::default() };
        self.count_in(job, &place);
        self.places.insert(job, place);
    }

    /// Takes a job's new need, or `None` at its end. Returns whether that lifts a limit.
    pub fn update(&mut self, job: JobId, need: Option<Need>, cluster_slots: u32) -> bool {
        let Some(old) = self.places.get(&job).filter(|it| Some(it.need) != need).cloned() else {
            return false;
        };
        let queue = &self.all[&old.queue];
        let user = &queue.users[&old.user];
        let lifts_limit = match need {
            Some(need) => need.slots < old.need.slots && queue.room(user, cluster_slots) == 0,
            None => queue.room(user, cluster_slots) == 0 || !queue.admits(user),
        };
        self.count_out(job, &old);
        if let Some(need) = need {
            let has_started = need.has_started || old.need.has_started;
            let place = Place { need: Need { has_started, ..need }, ..old.clone() };
            self.count_in(job, &place);
            self.places.insert(job, place);
        } else {
            self.places.remove(&job);
        }
        let queue = self.all.get_mut(&old.queue).expect("it had the job");
        let user = queue.users.get_mut(&old.user).expect("it had the job");
        if need.is_some_and(|need| need.slots > old.need.slots) {
            self.served += 1;
            (queue.usage.last_served, user.usage.last_served) = (self.served, self.served);
        }
        if user.usage.jobs == 0 {
            queue.users.remove(&old.user);
        }
        if queue.usage.jobs == 0 {
            self.all.remove(&old.queue);
        }
        lifts_limit
    }

    fn count_in(&mut self, job: JobId, Place { queue: name, user, need }: &Place) {
        let queue = self.all.entry(name.clone()).or_insert_with(|| Queue {
            rules: self.rules.queues.get(&**name).cloned().unwrap_or_default(),
            ..Queue::default()
        });
        let rank = queue.rank(job, need);
        let user = queue.users.entry(user.clone()).or_default();
        for usage in [&mut queue.usage, &mut user.usage] {
            usage.jobs += 1;
            usage.running_jobs += u32::from(need.has_started);
            usage.slots += need.slots;
        }
        if need.wants_slot {
            user.hungry[usize::from(need.has_started)].insert(rank);
        }
    }

    fn count_out(&mut self, job: JobId, Place { queue, user, need }: &Place) {
        let queue = self.all.get_mut(queue).expect("it has the job");
        let rank = queue.rank(job, need);
        let user = queue.users.get_mut(user).expect("it has the job");
        for usage in [&mut queue.usage, &mut user.usage] {
            usage.jobs -= 1;
            usage.running_jobs -= u32::from(need.has_started);
            usage.slots -= need.slots;
        }
        user.hungry[usize::from(need.has_started)].remove(&rank);
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.rules.queues.keys().map(String::as_str).merge([DEFAULT_QUEUE]).dedup()
    }
}

/// Turns, and the limits that hold jobs back.
impl Queues {
    /// The jobs that want a slot and may have one, in the order in which it is offered.
    pub fn in_turn(&self, cluster_slots: u32) -> impl Iterator<Item = JobId> {
        let turn = |queue: &&Queue| {
            let Usage { slots, last_served, .. } = queue.usage;
            let guaranteed = guaranteed_slots(&queue.rules, cluster_slots);
            let is_content = slots >= guaranteed;
            let due = if is_content { queue.rules.weight } else { guaranteed.into() };
            // The bits of numbers that are not negative sort as they do.
            (is_content, (f64::from(slots) / due).to_bits(), last_served)
        };
        self.all.values().sorted_by_key(turn).flat_map(move |queue| queue.in_turn(cluster_slots))
    }

    /// How many more slots the job's queue and user may hold.
    pub fn room(&self, job: JobId, cluster_slots: u32) -> u32 {
        self.find(job).map_or(0, |(_, queue, user)| queue.room(user, cluster_slots))
    }

    /// The limit that keeps the job from a free slot.
    pub fn obstacle(&self, job: JobId, cluster_slots: u32) -> Option<String> {
        let (place, queue, user) = self.find(job)?;
        let (rules, is_new) = (&queue.rules, !place.need.has_started);
        let in_queue = format!("queue {}", place.queue);
        let of_user = format!("user {} in queue {}", place.user, place.queue);
        let jobs = |who: &str, usage: &Usage, limit: Option<u32>| {
            let limit = limit.filter(|&limit| is_new && usage.running_jobs >= limit)?;
            Some(format!("{who} is at its limit of {limit} running jobs"))
        };
        let slots = |who: &str, usage: &Usage, share: f64| {
            (usage.slots >= maximum_slots(share, cluster_slots))
                .then(|| format!("{who} holds its maximum share, {share}% of the slots"))
        };
        (jobs(&in_queue, &queue.usage, rules.max_running_jobs))
            .or_else(|| jobs(&of_user, &user.usage, rules.user_max_running_jobs))
            .or_else(|| slots(&in_queue, &queue.usage, rules.maximum_share))
            .or_else(|| slots(&of_user, &user.usage, rules.user_maximum_share))
    }

    pub fn status(&self, cluster_slots: u32) -> Vec<QueueStatus> {
        let (idle, in_use) = (Usage::default(), self.all.keys().map(|name| &**name));
        let status = |name: &str| {
            let rules = self.rules.queues.get(name).cloned().unwrap_or_default();
            let usage = self.all.get(name).map_or(&idle, |queue| &queue.usage);
            QueueStatus {
                name: name.into(),
                guaranteed_slots: guaranteed_slots(&rules, cluster_slots),
                maximum_slots: maximum_slots(rules.maximum_share, cluster_slots).min(cluster_slots),
                busy_slots: usage.slots,
                running_jobs: usage.running_jobs,
                waiting_jobs: usage.jobs - usage.running_jobs,
                rules,
            }
        };
        self.names().merge(in_use).dedup().map(status).collect()
    }

    fn find(&self, job: JobId) -> Option<(&Place, &Queue, &User)> {
        let place = self.places.get(&job)?;
        let queue = &self.all[&place.queue];
        Some((place, queue, &queue.users[&place.user]))
    }
}

impl Queue {
    fn rank(&self, job: JobId, need: &Need) -> Rank {
        (need.priority, if self.rules.order == QueueOrder::Fair { need.slots } else { 0 }, job)
    }

    fn room(&self, user: &User, cluster_slots: u32) -> u32 {
        let room =
            |share, usage: &Usage| maximum_slots(share, cluster_slots).saturating_sub(usage.slots);
        room(self.rules.maximum_share, &self.usage)
            .min(room(self.rules.user_maximum_share, &user.usage))
    }

    /// Whether another of the user's jobs may start.
    fn admits(&self, user: &User) -> bool {
        let is_under = |limit: Option<u32>, usage: &Usage| {
            limit.is_none_or(|limit| usage.running_jobs < limit)
        };
        is_under(self.rules.max_running_jobs, &self.usage)
            && is_under(self.rules.user_max_running_jobs, &user.usage)
    }

    fn in_turn(&self, cluster_slots: u32) -> impl Iterator<Item = JobId> {
        let users = self.users.values().filter(move |user| self.room(user, cluster_slots) > 0);
        let ranks = match self.rules.order {
            QueueOrder::Fifo => Either::Left(users.map(|user| self.jobs_of(user)).kmerge()),
            QueueOrder::Fair => Either::Right(
                (users.sorted_by_key(|user| (user.usage.slots, user.usage.last_served)))
                    .flat_map(|user| self.jobs_of(user)),
            ),
        };
        ranks.map(|&(_, _, job)| job)
    }

    fn jobs_of<'a>(&self, user: &'a User) -> impl Iterator<Item = &'a Rank> + use<'a> {
        let [new, started] = &user.hungry;
        started.iter().merge(self.admits(user).then_some(new).into_iter().flatten())
    }
}

fn guaranteed_slots(rules: &QueueRules, cluster_slots: u32) -> u32 {
    (rules.guaranteed_share * f64::from(cluster_slots) / 100.0) as u32
}

/// Any share above zero is worth a slot, however small the cluster.
fn maximum_slots(share: f64, cluster_slots: u32) -> u32 {
    match share {
        // Tasks on draining trackers may take a queue beyond the slots that count.
        100.0.. => u32::MAX,
        _ => ((share * f64::from(cluster_slots) / 100.0) as u32).max(u32::from(share > 0.0)),
    }
}
