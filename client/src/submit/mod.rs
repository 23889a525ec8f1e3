//! Runs a job or a pipeline. `package` gathers its files and `planner` asks its program for stages
//! and their splits. Within a `session` with one master, `graph` starts each `stage`, which goes
//! through `handover`, `progress` and `outcome`. The `journal` lets a later run carry on. A
//! `trial` has no session, and writes no output.

mod copies;
mod fingerprint;
mod graph;
mod handover;
mod interruption;
mod journal;
mod lending;
mod on_yarn;
mod outcome;
mod package;
mod planner;
mod progress;
mod session;
mod set_aside;
mod stage;
mod staging;
mod trial;

use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, ensure};
use millrun::model::{CacheFile, GenericOptions, Settings, Trial, settings};
use millrun::runner::ExitStatus;
use millrun::runner::protocol::PlanRequest;
use millrun_protocol::blocking;

use self::copies::Copies;
use self::graph::Graph;
use self::interruption::{Interruption, Interruptions};
use self::on_yarn::OnYarn;
use self::package::Package;
use self::planner::{Planner, Started};
use self::session::Session;
use self::stage::Run;
use crate::builtin::Builtin;
use crate::master::{self, Master};
use crate::web::ReportFile;
use crate::yarn;

const USAGE: &str = "\
usage: millrun submit BUNDLE-OR-PROGRAM [OPTIONS] [THE JOB'S ARGUMENTS]

  -D NAME=VALUE              a setting
  -files PATH[#NAME],...     files for the tasks' working directories
  -archives PATH[#NAME],...  zip or tar files to unpack there
  -fs URI                    the file system of plain input and output paths
  --jobtracker HOST:PORT     run on a cluster, not in this process
  --jobtracker yarn          run on the YARN of HADOOP_CONF_DIR
  --secret-file FILE         the cluster's secret
  --dry-run                  print the splits and tasks, and run nothing
  --sample N                 run on N records here, print each stage's output, and keep none
  --detach                   on a cluster, print the job's id and do not wait for it
  --report FILE              write the job's page as one HTML file
  --resume                   keep the finished stages and tasks of a run that failed";

/// Hadoop Streaming's exit status for a job that could not be submitted.
const STREAMING_NOT_SUBMITTED: u8 = 5;

pub enum Source {
    Builtin(Builtin),
    /// A bundle or a program.
    FirstArgument,
}

pub async fn run(source: Source, args: Vec<OsString>) -> Result<ExitCode> {
    let options = GenericOptions::extract(args)?;
    let is_streaming = matches!(source, Source::Builtin(Builtin::Streaming));
    let machine = machine_settings()?;
    let copies = Arc::new(Copies::new(&overlaid(&machine, &options.settings)));
    let outcome = plan_and_run(source, options, machine, &copies).await;
    // After an interruption, a thread may still hold them.
    copies.remove();
    outcome.map_err(|error| {
        let code = match error.downcast_ref() {
            Some(Interruption::Cancel) => 130,
            Some(Interruption::Leave) => 143,
            None if is_streaming && !error.is::<ExitStatus>() => STREAMING_NOT_SUBMITTED,
            _ => return error,
        };
        ExitStatus { code, error }.into()
    })
}

async fn plan_and_run(
    source: Source,
    options: GenericOptions,
    mut settings: Settings,
    copies: &Arc<Copies>,
) -> Result<ExitCode> {
    let GenericOptions {
        settings: given,
        mut cache,
        jobtracker,
        secret_file,
        resume,
        report,
        detach,
        trial,
        mut rest,
    } = options;
    let report = report.map(ReportFile::new).transpose()?;
    // A sample runs here, whatever cluster is named.
    let jobtracker =
        if let Some(Trial::Sample(_)) = trial { Some("local".into()) } else { jobtracker };
    let interruptions = Interruptions::listen()?;
    let package = match (source, rest.first()) {
        (Source::Builtin(builtin), _) => Package::builtin(builtin, rest)?,
        (Source::FirstArgument, Some(first)) if first != "--help" && first != "-h" => {
            let copies = copies.clone();
            interruptions
                .guard(blocking(move || Package::open(&rest.remove(0), rest, &copies)))
                .await??
        }
        (Source::FirstArgument, first) => {
            say!("{USAGE}");
            return Ok(ExitCode::from(if first.is_some() { 0 } else { 2 }));
        }
    };
    let planner = match interruptions.guard(Planner::start(&package)).await?? {
        Started::Ready(planner) => planner,
        Started::Ended(code) => return Ok(code.into()),
    };
    settings = overlaid(&overlaid(&settings, &package.settings), &given);
    if detach {
        settings.set(settings::BACKGROUND, true);
    }
    let is_yarn = |settings: &Settings| yarn::is_chosen(jobtracker.as_deref(), settings);
    let mut cluster = None;
    if !is_yarn(&settings)
        && let Some(endpoint) = master::cluster(jobtracker.clone(), secret_file)?
    {
        cluster = Some(interruptions.guard(Master::connect(endpoint)).await??);
    }

    for file in &mut cache {
        file.location = file.location.clone().qualified(&settings)?;
    }
    // Only a user's own program may look into its cache files while it samples the input.
    let sampled = if package.program.executable.is_some() { cache.clone() } else { Vec::new() };
    let copier = copies.clone();
    let copy = move |file: &CacheFile| Ok((file.name.clone(), copier.as_in_task(file)?));
    let cache_copies = blocking(move || sampled.iter().map(copy).collect::<Result<_>>());
    let cache_copies = interruptions.guard(cache_copies).await??;
    let mut request = PlanRequest {
        is_embedded: cluster.is_none() && !is_yarn(&settings),
        settings,
        cache,
        bundle_dir: package.bundle_dir.clone(),
        cache_copies,
        ..PlanRequest::default()
    };
    let outline = interruptions.guard(planner.outline(request.clone())).await??;
    let mut first = interruptions.guard(planner.plan(request.clone())).await??;
    // The job's own options, such as streaming's -conf, may choose YARN too.
    let is_yarn = is_yarn(&request.settings) || is_yarn(&first.context.settings);
    if is_yarn && std::mem::take(&mut request.is_embedded) {
        first = interruptions.guard(planner.plan(request.clone())).await??;
    }
    ensure!(
        !resume || request.is_embedded || outline.is_pipeline(),
        "--resume is for pipelines, and for jobs that run without a cluster\n\
         help: a cluster's job goes on without its client; see `millrun job list`"
    );
    ensure!(
        !detach || !request.is_embedded && !outline.is_pipeline(),
        "--detach is for single jobs on a cluster; any other needs its client\n\
         help: leave it out, and run this command in the background"
    );
    if let Some(trial) = trial {
        let (planner, package) = (&planner, &package);
        let subject = trial::Subject { planner, package, copies, request, outline, first, resume };
        interruptions.guard(trial::run(trial, subject, cluster)).await??;
        return Ok(ExitCode::SUCCESS);
    }
    let is_detached = first.context.settings.flag(settings::BACKGROUND)? == Some(true);
    ensure!(
        report.is_none() || !is_detached || request.is_embedded || outline.is_pipeline(),
        "--report is written when the job ends, and this client would not wait for that\n\
         help: leave out --detach, or see the job's page through `millrun cluster ui`"
    );
    let mut yarn = None;
    if is_yarn {
        let on_yarn = yarn.insert(OnYarn::open(&first.context.settings, &interruptions).await?);
        cluster = Some(Master::connect(on_yarn.application.endpoint.clone()).await?);
    }

    let session = Session::open(cluster, yarn, &first, &outline, resume, interruptions).await?;
    let run = Run { session: &session, planner: &planner, package: &package, copies };
    let outcome = Graph::run(run, request, outline, first).await;
    drop(planner);
    session.close(outcome, report).await.map(|()| ExitCode::SUCCESS)
}

/// What this machine's Hadoop configuration means for a job.
pub fn machine_settings() -> Result<Settings> {
    let mut settings = Settings::default();
    if let Some(uri) = crate::fs::configured_hdfs()? {
        settings.set(settings::DEFAULT_FS, uri);
    }
    if let Some(user) = millrun_remote::hadoop::principal()? {
        settings.set(settings::USER_NAME, user);
    }
    Ok(settings)
}

fn overlaid(weaker: &Settings, stronger: &Settings) -> Settings {
    let mut settings = weaker.clone();
    settings.overlay(stronger);
    settings
}
