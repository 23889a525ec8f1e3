//! Owns the core and the store. It has a thread to itself, since it waits for the disk.

use std::collections::{HashMap, VecDeque};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use millrun::model::JobId;
use millrun_protocol::command::Command;
use millrun_protocol::heartbeat::{BeatReply, Heartbeat, TrackerId};
use millrun_protocol::job::JobSpec;
use tokio::sync::oneshot;

use crate::Tuning;
use crate::core::{Core, Effect, Event, Time};
use crate::store::{self, Store};

/// Messages that share one sync of the journals.
const BATCH: usize = 1_024;

/// A batch that has taken this long ends early for a glance or a heartbeat.
const PATIENCE: Duration = Duration::from_millis(3);

type Answer = Box<dyn FnOnce(&Core) + Send>;

enum Message {
    Event(Event),
    Heartbeat(Heartbeat, oneshot::Sender<BeatReply>),
    NewJobId(oneshot::Sender<Result<JobId, String>>),
    Submit(JobSpec, oneshot::Sender<Result<(), String>>),
    Command(Command, oneshot::Sender<Result<(), String>>),
    Tune(Tuning, oneshot::Sender<()>),
    /// The connection that was staging this job has closed.
    Abandon(JobId),
    AwaitEnd(JobId, oneshot::Sender<()>),
    Query(Answer),
    Glance(Answer),
    Stop,
}

/// The way to the driver. Once it has stopped, calls never return, and connections close.
#[derive(Clone)]
pub struct Inbox(mpsc::Sender<Message>);

impl Inbox {
    pub fn tell(&self, event: Event) {
        self.send(Message::Event(event));
    }

    pub fn abandon(&self, job: JobId) {
        self.send(Message::Abandon(job));
    }

    pub fn stop(&self) {
        self.send(Message::Stop);
    }

    /// Never returns for a beat that a later one has overtaken.
    pub async fn heartbeat(&self, beat: Heartbeat) -> BeatReply {
        self.ask(|reply| Message::Heartbeat(beat, reply)).await
    }

    pub async fn new_job_id(&self) -> Result<JobId, String> {
        self.ask(Message::NewJobId).await
    }

    pub async fn submit(&self, spec: JobSpec) -> Result<(), String> {
        self.ask(|reply| Message::Submit(spec, reply)).await
    }

    pub async fn command(&self, command: Command) -> Result<(), String> {
        self.ask(|reply| Message::Command(command, reply)).await
    }

    pub async fn tune(&self, tuning: Tuning) {
        self.ask(|reply| Message::Tune(tuning, reply)).await;
    }

    pub async fn await_end(&self, job: JobId) {
        self.ask(|reply| Message::AwaitEnd(job, reply)).await;
    }

    pub async fn query<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Core) -> T + Send + 'static,
    ) -> T {
        self.ask(|reply| Message::Query(Box::new(move |core| drop(reply.send(query(core)))))).await
    }

    /// A query that overtakes the messages before it, so that a rush of them holds up no report. It
    /// sees every change that has been acknowledged, and none that is not on disk.
    pub async fn glance<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Core) -> T + Send + 'static,
    ) -> T {
        self.ask(|reply| Message::Glance(Box::new(move |core| drop(reply.send(query(core)))))).await
    }

    async fn ask<T>(&self, message: impl FnOnce(oneshot::Sender<T>) -> Message) -> T {
        let (sender, reply) = oneshot::channel();
        self.send(message(sender));
        match reply.await {
            Ok(reply) => reply,
            Err(_) => std::future::pending().await,
        }
    }

    fn send(&self, message: Message) {
        let _ = self.0.send(message);
    }
}

pub struct Driver {
    core: Core,
    store: Store,
    messages: mpsc::Receiver<Message>,
    started: (Time, Instant),
    jobs_numbered: u32,
    open_beats: HashMap<TrackerId, (u64, oneshot::Sender<BeatReply>)>,
    watchers: HashMap<JobId, Vec<oneshot::Sender<()>>>,
    /// Held back until what they rest on is synced.
    answers: Vec<Answer>,
}

impl Driver {
    pub fn new(store: Store, tracker_expiry: Duration) -> (Self, Inbox) {
        let (sender, messages) = mpsc::channel();
        let mut driver = Self {
            core: Core::new(wall_clock(), store.epoch, tracker_expiry.as_millis() as u64),
            store,
            messages,
            started: (wall_clock(), Instant::now()),
            jobs_numbered: 0,
            open_beats: HashMap::new(),
            watchers: HashMap::new(),
            answers: Vec::new(),
        };
        driver.core.is_elastic = driver.store.host.is_some();
        (driver, Inbox(sender))
    }

    /// A master that cannot record what it decides must not go on, so any such failure ends this.
    pub fn run(mut self, tuning: Tuning) -> Result<()> {
        self.tune(tuning)?;
        let (events, now) = (self.store.load()?, self.now());
        events.into_iter().try_for_each(|event| self.step_at(now, event))?;
        let mut backlog = VecDeque::new();
        loop {
            self.store.sync()?;
            self.answers.drain(..).for_each(|answer| answer(&self.core));
            warn_of(self.store.shed_cases());
            while let Some(job) = self.store.history.take_expired(self.now()) {
                self.step(Event::Forget(job))?;
                warn_of(self.store.forget(job));
            }
            let deadlines = [self.core.next_deadline(), self.store.history.next_expiry()];
            let deadline = deadlines.into_iter().flatten().min().unwrap_or(Time::MAX);
            let wait = deadline.saturating_sub(self.now()).min(u32::MAX.into());
            if backlog.is_empty() {
                backlog.push_back(match self.messages.recv_timeout(Duration::from_millis(wait)) {
                    Ok(message) => message,
                    Err(RecvTimeoutError::Timeout) => Message::Event(Event::Tick),
                    Err(RecvTimeoutError::Disconnected) => Message::Stop,
                });
            }
            if !self.handle_batch(&mut backlog)? {
                return self.store.sync();
            }
        }
    }

    /// Returns whether to go on.
    fn handle_batch(&mut self, backlog: &mut VecDeque<Message>) -> Result<bool> {
        let (started, mut is_awaited) = (Instant::now(), false);
        for _ in 0..BATCH {
            while let Ok(message) = self.messages.try_recv() {
                if matches!(message, Message::Glance(_)) {
                    is_awaited = true;
                    self.handle(message)?;
                } else {
                    backlog.push_back(message);
                }
            }
            let Some(message) = backlog.pop_front() else { break };
            is_awaited |= matches!(message, Message::Glance(_) | Message::Heartbeat(..));
            if !self.handle(message)? {
                return Ok(false);
            }
            if is_awaited && started.elapsed() > PATIENCE {
                break;
            }
        }
        Ok(true)
    }

    /// Returns whether to go on.
    fn handle(&mut self, message: Message) -> Result<bool> {
        match message {
            Message::Event(event) => {
                if let Event::Disconnected { tracker, beat } = event
                    && self.open_beats.get(&tracker).is_some_and(|(open, _)| *open <= beat)
                {
                    self.open_beats.remove(&tracker);
                }
                self.step(event)?;
            }
            Message::Heartbeat(beat, reply) => {
                if self.open_beats.get(&beat.tracker).is_none_or(|(open, _)| *open <= beat.number) {
                    self.open_beats.insert(beat.tracker, (beat.number, reply));
                }
                self.step(Event::Heartbeat(beat))?;
            }
            Message::NewJobId(reply) => {
                self.jobs_numbered += 1;
                let job = match &self.store.host {
                    Some(host) => host.new_job_id().map_err(|error| error.to_string()),
                    None => Ok(JobId { epoch: self.store.epoch, number: self.jobs_numbered }),
                };
                self.answer(reply, job);
            }
            Message::Submit(spec, reply) => {
                let verdict = self.submit(spec)?;
                self.answer(reply, verdict);
            }
            Message::Command(command, reply) => {
                let verdict = self.command(command)?;
                self.answer(reply, verdict);
            }
            Message::Tune(tuning, reply) => {
                self.tune(tuning)?;
                self.answer(reply, ());
            }
            Message::Abandon(job) => {
                warn_of(store::remove_dir(&self.store.layout().staging_dir(job)))
            }
            Message::AwaitEnd(job, reply) if self.core.is_active(job) => {
                let watchers = self.watchers.entry(job).or_default();
                watchers.retain(|watcher| !watcher.is_closed());
                watchers.push(reply);
            }
            Message::AwaitEnd(_, reply) => self.answer(reply, ()),
            Message::Query(query) | Message::Glance(query) => {
                // Brings the core's clock up to date.
                self.step(Event::Tick)?;
                self.answers.push(query);
            }
            Message::Stop => return Ok(false),
        }
        Ok(true)
    }

    fn submit(&mut self, spec: JobSpec) -> Result<Result<(), String>> {
        let job = spec.brief.id;
        if self.core.knows(job) {
            return Ok(Ok(()));
        }
        if let Some(refusal) = self.core.refusal_of_job(&spec) {
            log::info!("refused {job}: {:?}", refusal.lines().next().unwrap_or_default());
            return Ok(Err(refusal));
        }
        if !self.store.layout().staging_dir(job).exists() {
            return Ok(Err(format!("{job} is no longer staged\nhelp: submit it again")));
        }
        self.step(Event::Submit(spec)).map(Ok)
    }

    fn command(&mut self, command: Command) -> Result<Result<(), String>> {
        if let Some(refusal) = self.core.refusal_of_command(&command) {
            return Ok(Err(refusal));
        }
        let changes_duties = matches!(command, Command::SetDuty(..));
        self.step(Event::Command(command))?;
        if changes_duties {
            self.store.save_duties(self.core.duties())?;
        }
        Ok(Ok(()))
    }

    fn tune(&mut self, Tuning { rules, retention }: Tuning) -> Result<()> {
        self.store.history.retention = retention;
        self.step(Event::Configure(rules))
    }

    fn step(&mut self, event: Event) -> Result<()> {
        self.step_at(self.now(), event)
    }

    fn step_at(&mut self, now: Time, event: Event) -> Result<()> {
        for effect in self.core.step(now, event) {
            if self.store.has_many_files_open() {
                self.store.sync()?;
            }
            match effect {
                Effect::Journal(job, entry) => self.store.append(job, &entry)?,
                Effect::Retire(report) => {
                    self.store.retire(&report)?;
                    for watcher in self.watchers.remove(&report.job.id).unwrap_or_default() {
                        self.answer(watcher, ());
                    }
                }
                Effect::Record(record) => warn_of(self.store.keep_record(&record)),
                Effect::Log(log) => warn_of(self.store.keep_log(&log)),
                Effect::Discard(job) => store::drop_elsewhere(job),
                Effect::Reply { tracker, beat, reply } => {
                    if self.open_beats.get(&tracker).is_some_and(|(open, _)| *open == beat)
                        && let Some((_, sender)) = self.open_beats.remove(&tracker)
                    {
                        self.answer(sender, reply);
                    }
                }
            }
        }
        Ok(())
    }

    fn answer<T: Send + 'static>(&mut self, to: oneshot::Sender<T>, answer: T) {
        self.answers.push(Box::new(move |_| drop(to.send(answer))));
    }

    fn now(&self) -> Time {
        self.started.0 + self.started.1.elapsed().as_millis() as Time
    }
}

pub fn wall_clock() -> Time {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as Time)
}

fn warn_of(outcome: Result<()>) {
    if let Err(error) = outcome {
        log::warn!("{error:#}");
    }
}
