//! Turns a command line into a job, in the client.

mod advice;
mod arguments;
mod commands;
mod configure;
mod library;
mod paths;
mod scripts;
mod shipping;
mod sources;
mod splits;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fmt::Display;
use std::sync::{Mutex, PoisonError};

use anyhow::{Error, Result};
pub use arguments::Arguments;
pub use library::is_total_order;
use millrun::engine::{fan_in, memory_budget};
use millrun::model::settings::{MAPS, OUTPUT_KEY_CLASS, OUTPUT_VALUE_CLASS};
use millrun::output::OutputSpec;
use millrun::runner::protocol::{JobContext, Plan, PlanRequest};
use millrun::runner::{ExitStatus, for_stage};
use millrun::{Settings, Task};
pub use paths::kept_output;
pub use sources::{Upstream, reference};

use self::commands::Commands;
use self::shipping::Shipping;
use self::sources::Sources;
use crate::builtin::Class;
use crate::child::{Protocol, Wire};
use crate::extras::folders::Folders;
use crate::keys::{FieldOrder, Partitioner, RangeKey, ranges};
use crate::role::{Processor, Role};
use crate::{formats, names};

/// Hadoop's exit statuses. Any other failure to submit gives 5.
const BAD_USAGE: u8 = 1;
const FILE_NOT_FOUND: u8 = 2;

/// Where a job stands among the stages of its run.
#[derive(Clone)]
pub struct Place {
    /// The stages that its options name.
    pub upstream: BTreeMap<String, Upstream>,
    /// Whether it only samples the keys of the job that its options describe.
    pub is_sample: bool,
    /// The stage that has done so for it.
    pub sample: Option<u32>,
}

pub fn parse(args: &[OsString]) -> Result<Arguments<'_>> {
    Arguments::parse(args).map_err(exit_with(BAD_USAGE))
}

pub fn plan(args: &[OsString], place: &Place, request: PlanRequest) -> Result<Plan> {
    let usage = exit_with(BAD_USAGE);
    let arguments = parse(args)?;
    let mut given = configure::given_settings(&arguments, &request.settings).map_err(&usage)?;
    advice::drop_void_values(&mut given);
    advice::review_given(&arguments, &given).map_err(&usage)?;
    let mut settings = configure::apply_options(&arguments, given).map_err(&usage)?;
    let has_mapper =
        arguments.has("mapper") || Role::Mapper.processor(&settings).map_err(&usage)?.is_some();
    library::apply_options(&arguments, &mut settings).map_err(&usage)?;
    let mut reduces = configure::reduces(&arguments, &mut settings).map_err(&usage)?;
    let sources = Sources { request: &request, upstream: &place.upstream, arguments: &arguments };
    let inputs = sources.inputs(&mut settings).map_err(&usage)?;
    library::check_fields(&sources, has_mapper, &settings).map_err(&usage)?;
    let output = paths::output(&arguments, &settings).map_err(&usage)?;

    let cache = [request.cache.clone(), sources.cache(&settings)?].concat();
    let mut shipping = Shipping::new(cache, request.bundle_dir.clone(), &arguments, &settings)?;
    let mut commands = Commands {
        settings: &mut settings,
        shipping: &mut shipping,
        runs_here: request.is_embedded,
    };
    commands.configure(&arguments, reduces).map_err(&usage)?;
    let cache = shipping.finish(&mut settings);
    set_output_classes(&mut settings).map_err(&usage)?;
    library::check(&arguments, &settings, reduces).map_err(&usage)?;
    rehearse(&settings, reduces).map_err(&usage)?;

    formats::input_format(&settings).map_err(&usage)?;
    let mut splits = splits::splits(&inputs, &mut settings)?;
    advice::review_job(&settings, &splits, reduces).map_err(&usage)?;
    let mut boundaries = Vec::new();
    if place.is_sample {
        RangeKey::new(&settings).map_err(&usage)?;
        splits = splits::sample(splits, std::mem::take(&mut reduces), &settings)?;
        settings = for_stage(settings, true, false);
        settings.set(names::IS_SAMPLE, true);
    } else if let Some(stage) = place.sample {
        let paths = request.paths_of(stage, Some(ranges::SAMPLE_OUTPUT))?;
        boundaries = ranges::boundaries(&paths, &Task::on_client(JobContext::default()), reduces)?;
    }
    settings.set(MAPS, splits.len());
    if arguments.has("background") && request.is_embedded {
        warn("-background needs a cluster, so this command waits for the job");
    }
    if arguments.has("verbose") {
        settings.iter().for_each(|(name, value)| eprintln!("setting {name} is {value:?}"));
    }
    let context = JobContext { settings, reduces, cache, boundaries, ..JobContext::default() };
    Ok(Plan { context, splits, output })
}

/// A SequenceFile names its classes even when it holds no record.
fn set_output_classes(settings: &mut Settings) -> Result<()> {
    for role in [Role::Reducer, Role::Mapper] {
        match role.processor(settings)? {
            None | Some(Processor::Class(Class::Identity)) => continue,
            Some(Processor::Class(_)) => {}
            Some(Processor::Command(_)) => {
                let [key, value] = Wire::out_of(role, settings)?.classes();
                settings.set(OUTPUT_KEY_CLASS, key.name());
                settings.set(OUTPUT_VALUE_CLASS, value.name());
            }
        }
        break;
    }
    Ok(())
}

/// Reads the settings as the tasks will, so that a bad one fails once and now.
fn rehearse(settings: &Settings, reduces: u32) -> Result<()> {
    for role in Role::ALL {
        match role.processor(settings)? {
            Some(Processor::Command(_)) => drop(Protocol::new(role, settings)?),
            Some(Processor::Class(Class::Other(create))) => drop(create(role, settings)?),
            _ => {}
        }
    }
    if reduces > 0 {
        Partitioner::new(settings, reduces)?;
        FieldOrder::of(settings)?;
        memory_budget(settings)?;
        fan_in(settings)?;
    }
    Folders::of(settings, reduces == 0)?;
    formats::check_output_format(settings)?;
    OutputSpec::from_settings(settings).map(drop)
}

fn exit_with(code: u8) -> impl Fn(Error) -> Error {
    move |error| ExitStatus { code, error }.into()
}

fn warn(message: impl Display) {
    say(format!("warning: {message}"));
}

/// Once, however many stages give cause.
fn say(line: String) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if SAID.lock().unwrap_or_else(PoisonError::into_inner).insert(line.clone()) {
        eprintln!("{line}");
    }
}
