//! Starts each of a program's stages once those that it reads have finished, answers its driver's
//! questions, and removes interim outputs that nothing can read any more.

use anyhow::{Error, Result, ensure};
use futures::future::LocalBoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use millrun::model::{Counters, Location};
use millrun::runner::protocol::{Outline, Plan, PlanRequest};

use super::interruption::Interruption;
use super::set_aside;
use super::stage::{Run, Stage};

/// Each has a connection, and the JobTracker shares the slots among them anyway.
const MAX_RUNNING: usize = 16;

enum State {
    Waiting,
    Running,
    Failed,
    Finished { counters: Counters, is_removed: bool },
}

enum Event {
    Outlined(Result<Outline>),
    Ended(usize, Result<Counters>),
}

pub struct Graph<'a> {
    run: Run<'a>,
    /// Has the answers so far.
    request: PlanRequest,
    outline: Outline,
    /// Whether the outline's question has been answered, and its successor is awaited.
    is_outdated: bool,
    states: Vec<State>,
    first_plan: Option<Plan>,
    events: FuturesUnordered<LocalBoxFuture<'a, Event>>,
    failure: Option<Error>,
}

impl<'a> Graph<'a> {
    /// After a failure it starts nothing more, and lets the running stages finish.
    pub async fn run(
        run: Run<'a>,
        request: PlanRequest,
        outline: Outline,
        first: Plan,
    ) -> Result<()> {
        let mut graph = Self {
            run,
            request,
            outline: Outline::default(),
            is_outdated: false,
            states: Vec::new(),
            first_plan: Some(first),
            events: FuturesUnordered::new(),
            failure: None,
        };
        graph.adopt(outline)?;
        loop {
            if graph.failure.is_none() {
                graph.answer_question();
                graph.remove_spent();
                graph.start_ready();
            }
            let handled = match graph.events.next().await {
                None => return graph.failure.map_or(Ok(()), Err),
                Some(Event::Outlined(outline)) => outline.and_then(|it| graph.adopt(it)),
                Some(Event::Ended(stage, outcome)) => {
                    graph.states[stage] = State::Failed;
                    let finished = |counters| State::Finished { counters, is_removed: false };
                    outcome.map(|counters| graph.states[stage] = finished(counters))
                }
            };
            handled.unwrap_or_else(|error| graph.fail(error));
        }
    }

    /// Refuses an output that is taken now, and not when its stage's turn has come.
    fn adopt(&mut self, outline: Outline) -> Result<()> {
        let session = self.run.session;
        let kept = outline.stages.iter().map(|stage| stage.output.as_ref());
        let new = kept.skip(self.states.len()).flatten();
        let last = Some(&session.output).filter(|_| self.states.is_empty() && session.is_pipeline);
        for output in new.chain(last) {
            check_apart(output, &outline, &session.output)?;
            session.journal.borrow().check_usable(output)?;
        }
        self.states.resize_with(outline.stages.len(), || State::Waiting);
        (self.outline, self.is_outdated) = (outline, false);
        Ok(())
    }

    fn answer_question(&mut self) {
        let Some(question) = self.outline.question.as_ref().filter(|_| !self.is_outdated) else {
            return;
        };
        let State::Finished { counters, .. } = &self.states[question.stage as usize] else {
            return;
        };
        self.request.answers.push(counters.get((&question.group, &question.name)));
        self.is_outdated = true;
        let (Run { session, planner, .. }, request) = (self.run, self.request.clone());
        let outline = async move { session.interruptions.guard(planner.outline(request)).await? };
        self.events.push(outline.map(Event::Outlined).boxed_local());
    }

    fn start_ready(&mut self) {
        for (number, outline) in self.outline.stages.iter().enumerate() {
            if !matches!(self.states[number], State::Waiting) || self.events.len() >= MAX_RUNNING {
                continue;
            }
            let has_finished = |stage: usize| matches!(self.states[stage], State::Finished { .. });
            // The last waits for all, so that its output shows that the whole has succeeded.
            let is_last = self.outline.question.is_none() && number + 1 == self.states.len();
            if !outline.reads.iter().all(|&stage| has_finished(stage as usize))
                || is_last && !(0..number).all(has_finished)
            {
                continue;
            }
            self.states[number] = State::Running;
            let request = PlanRequest { stage: number as u32, ..self.request.clone() };
            let stage = Stage { run: self.run, outline: outline.clone(), request, is_last };
            let title = self.run.session.is_pipeline.then(|| stage.title());
            let ended = stage.run(self.first_plan.take()).map(move |outcome| {
                let name = |error: Error| match title {
                    Some(title) if !error.is::<Interruption>() => error.context(title),
                    _ => error,
                };
                Event::Ended(number, outcome.map_err(name))
            });
            self.events.push(ended.boxed_local());
        }
    }

    /// So a loop takes the disk space of two rounds, and not of all.
    fn remove_spent(&mut self) {
        let stages = &self.outline.stages;
        let may_grow = self.outline.question.is_some();
        let mut is_needed: Vec<bool> = stages.iter().map(|it| it.is_held && may_grow).collect();
        for (stage, state) in stages.iter().zip(&self.states) {
            if !matches!(state, State::Finished { .. }) {
                stage.reads.iter().for_each(|&read| is_needed[read as usize] = true);
            }
        }
        let entries = &self.run.session.journal.borrow().entries;
        for (number, state) in self.states.iter_mut().enumerate() {
            if let State::Finished { is_removed: is_removed @ false, .. } = state
                && !is_needed[number]
                && let Some(entry) = entries.get(&(number as u32)).filter(|it| it.is_interim)
            {
                set_aside::remove_rest(entry);
                *is_removed = true;
            }
        }
    }

    /// The first failure is the run's.
    fn fail(&mut self, error: Error) {
        let is_running = self.states.iter().any(|state| matches!(state, State::Running));
        if !error.is::<Interruption>() && (is_running || self.failure.is_some()) {
            say!("error: {error:#}");
            if is_running {
                say!("The stages that are running may finish, for --resume; Ctrl-C kills them");
            }
        }
        self.failure.get_or_insert(error);
    }
}

/// The outputs that stay, of which the last stage writes `last`.
pub fn kept_outputs<'a>(
    outline: &'a Outline,
    last: &'a Location,
) -> impl Iterator<Item = &'a Location> {
    outline.stages.iter().flat_map(|stage| &stage.output).chain([last])
}

pub fn check_apart(output: &Location, outline: &Outline, last: &Location) -> Result<()> {
    let inside = kept_outputs(outline, last)
        .filter(|it| it.store() == output.store() && it.path().starts_with(output.path()));
    ensure!(
        inside.count() == 1,
        "two stages would write in {output}\nhelp: give each a directory of its own"
    );
    Ok(())
}
