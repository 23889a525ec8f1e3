//! Tries a job out, and writes no output: a `dry_run` shows its plan, and a `sample` its records.

mod dry_run;
mod sample;

use std::sync::Arc;

use anyhow::Result;
use millrun::model::Trial;
use millrun::runner::protocol::{Outline, Plan, PlanRequest};

use super::copies::Copies;
use super::package::Package;
use super::planner::Planner;
use crate::master::Master;
use crate::render::printable;
use crate::reporting::unless_unread;

/// A job whose first stage has been planned.
pub struct Subject<'a> {
    pub planner: &'a Planner,
    pub package: &'a Package,
    pub copies: &'a Arc<Copies>,
    pub request: PlanRequest,
    pub outline: Outline,
    pub first: Plan,
    pub resume: bool,
}

pub async fn run(trial: Trial, subject: Subject<'_>, cluster: Option<Master>) -> Result<()> {
    unless_unread(match trial {
        Trial::DryRun => dry_run::print(subject, cluster).await,
        Trial::Sample(records) => sample::run(subject, records).await,
    })
}

impl Subject<'_> {
    async fn plan(&self, stage: u32) -> Result<Plan> {
        match stage {
            0 => Ok(self.first.clone()),
            _ => self.planner.plan(PlanRequest { stage, ..self.request.clone() }).await,
        }
    }

    /// As in "Stage 2 (count)". `None` for a job that is no pipeline.
    fn title(&self, stage: u32) -> Option<String> {
        let name = printable(&self.outline.stages[stage as usize].name);
        self.outline.is_pipeline().then(|| format!("Stage {} ({name})", stage + 1))
    }
}
