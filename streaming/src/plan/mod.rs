//! Turns a command line into a job, in the client.

mod advice;
mod arguments;
mod commands;
mod configure;
mod paths;
mod scripts;
mod shipping;
mod splits;

use std::ffi::OsString;
use std::fmt::Display;

use anyhow::{Error, Result};
pub use arguments::Arguments;
use millrun::Settings;
use millrun::engine::{fan_in, memory_budget};
use millrun::input::Planning;
use millrun::model::settings::{MAPS, OUTPUT_KEY_CLASS, OUTPUT_VALUE_CLASS};
use millrun::output::OutputSpec;
use millrun::runner::ExitStatus;
use millrun::runner::protocol::{JobContext, Plan, PlanRequest};

use self::commands::Commands;
use self::shipping::Shipping;
use crate::builtin::Class;
use crate::child::{Protocol, Wire};
use crate::formats;
use crate::keys::{FieldOrder, Partitioner};
use crate::role::{Processor, Role};

/// Hadoop's exit statuses. Any other failure to submit gives 5.
const BAD_USAGE: u8 = 1;
const FILE_NOT_FOUND: u8 = 2;

pub fn plan(args: &[OsString], request: PlanRequest) -> Result<Plan> {
    let usage = exit_with(BAD_USAGE);
    let arguments = Arguments::parse(args).map_err(&usage)?;
    let mut given = configure::given_settings(&arguments, &request.settings).map_err(&usage)?;
    advice::drop_void_values(&mut given);
    advice::review_given(&arguments, &given).map_err(&usage)?;
    let mut settings = configure::apply_options(&arguments, given).map_err(&usage)?;
    let reduces = configure::reduces(&arguments, &mut settings).map_err(&usage)?;
    let inputs = paths::inputs(&arguments, &mut settings).map_err(&usage)?;
    let output = paths::output(&arguments, &settings).map_err(&usage)?;

    let mut shipping = Shipping::new(request.cache, request.bundle_dir, &arguments, &settings)?;
    let mut commands = Commands {
        settings: &mut settings,
        shipping: &mut shipping,
        runs_here: request.is_embedded,
    };
    commands.configure(&arguments, reduces).map_err(&usage)?;
    let cache = shipping.finish(&mut settings);
    set_output_classes(&mut settings).map_err(&usage)?;
    rehearse(&settings, reduces).map_err(&usage)?;

    let format = formats::input_format(&settings).map_err(&usage)?;
    let planning = Planning::new(&inputs, &settings);
    let splits = splits::splits(&format, &planning)?;
    let learnt = planning.into_settings();
    settings.overlay(&learnt);
    advice::review_job(&settings, &splits, reduces).map_err(&usage)?;
    settings.set(MAPS, splits.len());
    if arguments.has("background") && request.is_embedded {
        warn("-background needs a cluster, so this command waits for the job");
    }
    if arguments.has("verbose") {
        settings.iter().for_each(|(name, value)| eprintln!("setting {name} is {value:?}"));
    }
    let context = JobContext { settings, reduces, cache, ..JobContext::default() };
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
    formats::check_output_format(settings)?;
    OutputSpec::from_settings(settings).map(drop)
}

fn exit_with(code: u8) -> impl Fn(Error) -> Error {
    move |error| ExitStatus { code, error }.into()
}

fn warn(message: impl Display) {
    eprintln!("warning: {message}");
}
