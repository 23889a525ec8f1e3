//! Settles what runs as mapper, combiner and reducer, and catches commands that cannot start.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use millrun::Settings;
use millrun::model::TaskKind;

use super::scripts::script_words;
use super::shipping::Shipping;
use super::{Arguments, warn};
use crate::builtin::{self, AGGREGATE_COMBINER, AGGREGATE_REDUCER};
use crate::child::script::{Shebang, find_program, is_executable, not_found};
use crate::child::{user_variables, word_ranges};
use crate::classes::looks_like_class;
use crate::extras::chain;
use crate::keys::PARTITIONERS;
use crate::names;
use crate::role::{Processor, Role, store_command};

pub struct Commands<'a> {
    pub settings: &'a mut Settings,
    pub shipping: &'a mut Shipping,
    /// Whether a program that this host lacks is certain to be missing for the tasks.
    pub runs_here: bool,
}

impl Commands<'_> {
    pub fn configure(&mut self, arguments: &Arguments, reduces: u32) -> Result<()> {
        let is_aggregate =
            arguments.first("reducer").is_some_and(|r| r.eq_ignore_ascii_case("aggregate"));
        for role in Role::ALL {
            let given = arguments.first(role.name());
            if role != Role::Mapper && reduces == 0 {
                if given.is_some_and(|given| given != "NONE") {
                    warn(format_args!("the {role} will not run, because the job has no reduces"));
                }
                role.clear(self.settings);
            } else if role != Role::Mapper && is_aggregate {
                let class =
                    if role == Role::Reducer { AGGREGATE_REDUCER } else { AGGREGATE_COMBINER };
                role.set_class(self.settings, class);
            } else if role != Role::Mapper && given.is_some_and(OsStr::is_empty) {
                warn(format_args!("-{role} is empty, so records pass through unchanged"));
            } else if let Some(given) = given {
                self.set(role, given)?;
            }
        }
        for (role, option) in [(Role::Mapper, "aftermapper"), (Role::Reducer, "afterreducer")] {
            for (given, number) in arguments.all(option).zip(1..) {
                ensure!(
                    matches!(role.processor(self.settings)?, Some(Processor::Command(_))),
                    "-{option} reads what a command prints\nhelp: give one as the {role}"
                );
                self.store(role, role.name(), &chain::setting(role, number), given)?;
            }
        }
        if let Some(given) = arguments.first("rightmapper") {
            self.store(Role::Mapper, "mapper", names::RIGHT_MAPPER, given)?;
        }
        let is_class =
            |class: &str| class.ends_with("Partitioner") || PARTITIONERS.find(class).is_some();
        if let Some(given) = arguments.first("partitioner").filter(|_| reduces > 1)
            && self.class(Role::Mapper, given, is_class).is_none()
        {
            self.settings.remove(names::PARTITIONER);
            self.store(Role::Mapper, "partitioner", names::PARTITIONER_COMMAND, given)?;
        }
        Ok(())
    }

    fn set(&mut self, role: Role, given: &OsStr) -> Result<()> {
        match self.class(role, given, |class| builtin::classes(role).find(class).is_some()) {
            Some(class) => role.set_class(self.settings, class),
            None => self.store(role, role.name(), role.command_setting(), given)?,
        }
        Ok(())
    }

    /// `given`, if it names a class and no program.
    fn class<'g>(
        &self,
        role: Role,
        given: &'g OsStr,
        is_known: impl Fn(&str) -> bool,
    ) -> Option<&'g str> {
        let is_program = Path::new(given).is_file()
            || self.shipping.source(Path::new(given)).is_some()
            || find_program(given, self.search_path(role).as_deref()).is_some();
        given.to_str().filter(|&class| !is_program && (looks_like_class(class) || is_known(class)))
    }

    /// Puts a command that runs in the tasks of `role` in `setting`.
    fn store(&mut self, role: Role, place: &str, setting: &str, given: &OsStr) -> Result<()> {
        let search_path = self.search_path(role);
        let command = self.ship_scripts(given.as_bytes(), search_path.as_deref())?;
        (self.check(place, &command, search_path.as_deref()))
            .with_context(|| format!("the {place} `{}` cannot start", given.display()))?;
        store_command(self.settings, setting, &command);
        Ok(())
    }

    fn search_path(&self, role: Role) -> Option<OsString> {
        let kind = if role == Role::Reducer { TaskKind::Reduce } else { TaskKind::Map };
        let mut variables = user_variables(self.settings, kind, |name| std::env::var(name).ok());
        variables.remove("PATH").map(Into::into).or_else(|| std::env::var_os("PATH"))
    }

    /// Ships the client's scripts that `command` names, and returns it with their paths in a task.
    fn ship_scripts(&mut self, command: &[u8], search_path: Option<&OsStr>) -> Result<Vec<u8>> {
        let mut rewritten = command.to_vec();
        for word in script_words(command).into_iter().rev() {
            let path = Path::new(OsStr::from_bytes(&command[word.clone()]));
            if !path.is_file() || self.shipping.source(path).is_some() {
                continue;
            }
            let is_bare = path.parent() == Some(Path::new(""));
            // A data file may happen to be called `sort`.
            let is_namesake = is_bare
                && !is_executable(path)
                && find_program(path.as_os_str(), search_path).is_some();
            if is_namesake || (path.is_absolute() && !self.shipping.has_file(path)) {
                continue;
            }
            let name = self.shipping.add_script(path)?;
            if !is_bare {
                rewritten.splice(word, format!("./{name}").into_bytes());
            }
        }
        Ok(rewritten)
    }

    fn check(&self, role: &str, command: &[u8], search_path: Option<&OsStr>) -> Result<()> {
        let words: Vec<_> = word_ranges(command).into_iter().map(|word| &command[word]).collect();
        let Some(program) = words.first().map(|word| OsStr::from_bytes(word)) else {
            bail!("it is empty\nhelp: to pass records on unchanged, use `cat`");
        };
        // An operator in quotes was meant as an argument.
        let stands_bare =
            |word: &[u8]| command.split(|&byte| byte == b' ').any(|bare| bare == word);
        let operators = ["|", "&&", ">", "<"].into_iter();
        if let Some(operator) = operators
            .into_iter()
            .find(|op| words.contains(&op.as_bytes()) && stands_bare(op.as_bytes()))
        {
            warn(format_args!(
                "no shell runs the {role}, so {} gets `{operator}` as an argument\n\
                 help: for a pipeline, write -{role} \"bash -c '...'\"",
                program.display()
            ));
        }

        let shipped = self.shipping.source(Path::new(program));
        let is_shipped = shipped.is_some();
        let Some(file) = shipped.or_else(|| find_program(program, search_path)) else {
            return self.lacking_here(Err(not_found(program)));
        };
        let Some(shebang) = Shebang::of(&file) else { return Ok(()) };
        if is_shipped {
            shebang.check_form()?;
        }
        // The interpreter may be shipped too, and may then be found through a relative `PATH`.
        let is_in_task = |path: &Path| self.shipping.source(path).is_some();
        let mut dirs = std::env::split_paths(search_path.unwrap_or_default());
        if shebang.interpreter().is_some_and(|name| is_in_task(Path::new(&name)))
            || dirs.any(|dir| is_in_task(&dir))
        {
            return Ok(());
        }
        self.lacking_here(shebang.check_interpreter(search_path))
    }

    fn lacking_here(&self, outcome: Result<()>) -> Result<()> {
        match outcome {
            Err(error) if !self.runs_here => {
                warn(format_args!(
                    "unless the workers differ from this host, tasks will fail: {error}"
                ));
                Ok(())
            }
            outcome => outcome,
        }
    }
}
