//! The jobs inside this binary. It is started again to plan and to run them, as any job's program is.

use std::ffi::OsString;
use std::process::ExitCode;

const COMMAND: &str = "run-builtin";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Builtin {
    Example,
    Streaming,
}

impl Builtin {
    fn name(self) -> &'static str {
        match self {
            Self::Example => "example",
            Self::Streaming => "streaming",
        }
    }

    /// The arguments that make `millrun` this job's program.
    pub fn program_args(self, args: Vec<OsString>) -> Vec<OsString> {
        [COMMAND, self.name()].map(OsString::from).into_iter().chain(args).collect()
    }

    /// Acts as a job's program if the process was given [`Self::program_args`].
    pub fn serve_if_asked(args: &[OsString]) -> Option<ExitCode> {
        match args {
            [_, command, name, args @ ..] if command == COMMAND => {
                match [Self::Example, Self::Streaming].into_iter().find(|it| name == it.name())? {
                    Self::Example => Some(millrun_examples::run(args.to_vec())),
                    Self::Streaming => Some(millrun_streaming::run(args.to_vec())),
                }
            }
            _ => None,
        }
    }
}
