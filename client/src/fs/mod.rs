//! `millrun fs`, which has the verbs, output and exit statuses of `hadoop fs`.
//!
//! The `verbs` know files only through [`millrun::store::FileSystem`], and `namespace` picks one for
//! each path.

mod call;
mod format;
mod glob;
mod mode;
mod namespace;
mod place;
mod shell;
mod stand_in;
mod verbs;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use self::call::Misuse;
pub use self::namespace::{DEFAULT_FS, Namespace, configured_hdfs, hadoop_user};
use self::shell::{Shell, StdoutFailed};
pub use self::stand_in::StandIn;

/// Hadoop's exit status for a bad command line. A failure on a path gives 1.
const MISUSED: u8 = 255;

pub fn run(mut names: Namespace, args: &[OsString]) -> Result<ExitCode> {
    let Some((name, args)) = take_generic_options(&mut names, args)?.split_first() else {
        say!("{}", verbs::overview());
        return Ok(MISUSED.into());
    };
    let name = name.to_string_lossy();
    let name = if matches!(&*name, "-h" | "--help") { "-help" } else { &name };
    let Some(verb) = name.strip_prefix('-').and_then(verbs::named) else {
        let help = match verbs::named(name) {
            Some(_) => format!("did you mean -{name}?"),
            None => "`millrun fs -help` lists the verbs".into(),
        };
        say!("{name}: Unknown command\nhelp: {help}");
        return Ok(MISUSED.into());
    };
    let mut shell = Shell::new(names, verb.name);
    let outcome = verb.parse(args).and_then(|call| (verb.run)(&mut shell, &call));
    match outcome.and_then(|()| shell.flush()) {
        Ok(()) => {}
        Err(error) if error.is::<Misuse>() => {
            say!("{name}: {error}\nUsage: millrun fs {name} {}", verb.usage);
            return Ok(MISUSED.into());
        }
        Err(error) if error.downcast_ref().is_some_and(StdoutFailed::is_unread) => {}
        Err(error) => shell.report(&error),
    }
    Ok(u8::from(shell.has_failed).into())
}

/// Returns what follows them. Only the choice of a default file system has any effect.
fn take_generic_options<'a>(
    names: &mut Namespace,
    mut args: &'a [OsString],
) -> Result<&'a [OsString]> {
    loop {
        let (setting, rest) = match args {
            [option, uri, rest @ ..] if option == "-fs" => {
                names.set_default(uri)?;
                (None, rest)
            }
            [option, _, rest @ ..] if option == "-conf" => {
                // The file may name an HDFS, whose paths must not be taken for another's.
                ensure!(
                    names.has_stand_in(),
                    "`millrun fs` takes no -conf\nhelp: give -fs, or set HADOOP_CONF_DIR"
                );
                (None, rest)
            }
            [option, setting, rest @ ..] if option == "-D" => (setting.to_str(), rest),
            [option, rest @ ..] if option.as_encoded_bytes().starts_with(b"-D") => {
                (option.to_str().map(|option| &option[2..]), rest)
            }
            _ => return Ok(args),
        };
        if let Some((name, uri)) = setting.and_then(|setting| setting.split_once('='))
            && DEFAULT_FS.contains(&name.trim())
        {
            names.set_default(uri.as_ref())?;
        }
        args = rest;
    }
}
