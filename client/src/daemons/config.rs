//! A daemon's options: from its flags, else its environment, else its TOML file.
//!
//! Each flag is also a variable and a key: `--health-script` is `MILLRUN_HEALTH_SCRIPT` and
//! `health_script`. So an option is declared once.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use clap::builder::Resettable;
use clap::parser::ValueSource;
use clap::{Arg, Args, Command, ValueHint};
use toml::{Table, Value};

const CONFIG: &str = "config";

/// Adds a daemon's options to `command`.
pub fn describe<A: Args>(command: Command) -> Command {
    let config = Arg::new(CONFIG).long(CONFIG).value_name("FILE");
    let config = config.value_parser(clap::value_parser!(PathBuf));
    let config =
        config.help("A TOML file with any of these options, which flags and variables beat");
    A::augment_args(command.arg(config)).mut_args(|arg| {
        let variable = format!("MILLRUN_{}", key_of(&arg).to_uppercase());
        arg.env(variable).hide_env_values(true)
    })
}

/// `tables` are the keys that are no flags. Returns those of them that the file has.
pub fn resolve<A: Args>(daemon: &str, args: &[OsString], tables: &[&str]) -> Result<(A, Table)> {
    let command = describe::<A>(Command::new(format!("millrun {daemon}")).no_binary_name(true));
    // The file may have what is missing.
    let lenient = |arg: Arg| arg.required(false).requires(Resettable::Reset);
    let given = command.clone().mut_args(lenient).get_matches_from(args);
    let Some(path) = given.get_one::<PathBuf>(CONFIG) else {
        return Ok((A::from_arg_matches(&command.get_matches_from(args))?, Table::new()));
    };
    let file = read(path)?;
    let merge = || {
        let (mut args, mut rest) = (args.to_vec(), Table::new());
        let flags = || command.get_arguments().filter(|arg| arg.get_id() != CONFIG);
        let known: Vec<_> = flags().map(key_of).chain(tables.iter().map(|&it| it.into())).collect();
        for (key, value) in file {
            check_key(&key, &known)?;
            let Some(arg) = flags().find(|arg| key_of(arg) == key) else {
                rest.insert(key, value);
                continue;
            };
            let source = given.value_source(arg.get_id().as_str());
            if source.is_none_or(|source| source == ValueSource::DefaultValue) {
                args.extend(as_flags(arg, value, path)?);
            }
        }
        let matches = command.clone().try_get_matches_from(args).map_err(|error| {
            let text = error.to_string();
            let complaint = text.split("\n\n").next().unwrap_or_default();
            anyhow!("{}", complaint.trim_start_matches("error: "))
        })?;
        anyhow::Ok((A::from_arg_matches(&matches)?, rest))
    };
    merge().with_context(|| format!("in {}", path.display()))
}

pub fn read(path: &Path) -> Result<Table> {
    let read = || anyhow::Ok(std::fs::read_to_string(path)?.parse()?);
    read().with_context(|| format!("cannot read {}", path.display()))
}

pub fn check_key(key: &str, known: &[String]) -> Result<()> {
    let likeness = |known: &&String| (strsim::jaro_winkler(key, known) * 1e3) as u32;
    match known.iter().max_by_key(likeness) {
        Some(same) if same == key => Ok(()),
        Some(near) if likeness(&near) > 800 => {
            bail!("there is no key {key:?}\nhelp: did you mean {near:?}?")
        }
        _ => bail!("there is no key {key:?}\nhelp: the keys are {}", known.join(", ")),
    }
}

fn key_of(arg: &Arg) -> String {
    arg.get_long().unwrap_or_default().replace('-', "_")
}

fn as_flags(arg: &Arg, value: Value, file: &Path) -> Result<Vec<OsString>> {
    let mut flag = OsString::from(format!("--{}", arg.get_long().unwrap_or_default()));
    let text: OsString = match value {
        Value::Array(values) => {
            let flags = values.into_iter().map(|value| as_flags(arg, value, file));
            return Ok(flags.collect::<Result<Vec<_>>>()?.concat());
        }
        Value::Boolean(is_set) if !arg.get_action().takes_values() => {
            return Ok(is_set.then_some(flag).into_iter().collect());
        }
        // A daemon's current directory is rarely of its operator's choosing.
        Value::String(path) if arg.get_value_hint() == ValueHint::AnyPath => {
            file.with_file_name("").join(path).into()
        }
        Value::String(text) => text.into(),
        Value::Table(_) => bail!("{} takes a value, not a table", key_of(arg)),
        other => other.to_string().into(),
    };
    flag.extend(["=".as_ref(), text.as_os_str()]);
    Ok(vec![flag])
}
