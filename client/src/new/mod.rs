//! `millrun new`: starts a job's project from the templates beside this file.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use millrun_storage::files;

/// The names of files and their templates.
const RUST: &[(&str, &str)] = &[
    ("Cargo.toml", include_str!("rust/Cargo.toml.in")),
    ("src/main.rs", include_str!("rust/main.rs.in")),
    (".gitignore", "/target\n"),
];
const PYTHON: &[(&str, &str)] = &[
    ("millrun.toml", include_str!("python/millrun.toml.in")),
    ("mapper.py", include_str!("python/mapper.py")),
    ("reducer.py", include_str!("python/reducer.py")),
    ("test_job.py", include_str!("python/test_job.py")),
    (".gitignore", "__pycache__\n"),
];

/// Cargo refuses these as a program's name, or would confuse it with the library.
const RESERVED: [&str; 5] = ["build", "deps", "examples", "incremental", "millrun"];

#[derive(Args)]
pub struct Arguments {
    /// The directory to create. Its last part names the job
    #[arg(value_name = "NAME")]
    dir: PathBuf,
    /// Make a bundle of Python scripts, and not a Rust program
    #[arg(long)]
    python: bool,
    /// Millrun's source, as a directory or a Git URL [default: where this binary was built]
    #[arg(long, value_name = "PATH|URL", conflicts_with = "python")]
    millrun: Option<String>,
}

enum Source {
    Dir(PathBuf),
    Git(String),
}

pub fn run(Arguments { dir, python, millrun }: Arguments) -> Result<()> {
    let name = dir.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    ensure!(
        name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it))
            && !RESERVED.contains(&name),
        "{name:?} cannot name a job\n\
         help: use a letter, then letters, digits, - and _; but none of {}",
        RESERVED.join(", ")
    );
    let source = (!python).then(|| Source::find(millrun)).transpose()?;
    let dependency = source.as_ref().map(Source::dependency).transpose()?.unwrap_or_default();
    dir.parent().map(fs::create_dir_all).transpose().and_then(|_| fs::create_dir(&dir)).map_err(
        |cause| {
            let exists = cause.kind() == ErrorKind::AlreadyExists;
            let help = if exists { "\nhelp: name a directory that does not exist yet" } else { "" };
            anyhow!("cannot create {}: {cause}{help}", dir.display())
        },
    )?;
    let fill = || {
        for (file, template) in if python { PYTHON } else { RUST } {
            let path = dir.join(file);
            path.parent().map(fs::create_dir_all).transpose()?;
            fs::write(path, template.replace("@NAME@", name).replace("@MILLRUN@", &dependency))?;
        }
        // The versions that Millrun is tested with. Cargo drops those that the job does not need.
        if let Some(Source::Dir(source)) = &source
            && let Ok(versions) = fs::read(source.join("Cargo.lock"))
        {
            fs::write(dir.join("Cargo.lock"), versions)?;
        }
        std::io::Result::Ok(())
    };
    if let Err(cause) = fill() {
        files::remove_tree(&dir)?;
        return Err(cause).with_context(|| format!("cannot write in {}", dir.display()));
    }
    let (test, run) = match python {
        true => ("python3 -m unittest", "millrun submit ."),
        false => ("cargo test", "cargo run --release --"),
    };
    say!("Created {}, a word count to start from. In that directory:", dir.display());
    say!("  {test}\n  {run} --sample 5 INPUT OUTPUT\n  {run} INPUT OUTPUT");
    Ok(())
}

impl Source {
    fn find(named: Option<String>) -> Result<Self> {
        const HELP: &str = "help: give --millrun the top of a checkout, or a Git URL";
        let dir = match named {
            Some(url) if url.contains("://") => return Ok(Self::Git(url)),
            Some(dir) => PathBuf::from(dir),
            None => Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(""),
        };
        let manifest = fs::read_to_string(dir.join("Cargo.toml")).unwrap_or_default();
        let manifest: toml::Table = toml::from_str(&manifest).unwrap_or_default();
        let name = manifest.get("package").and_then(|package| package.get("name")?.as_str());
        ensure!(name == Some("millrun"), "Millrun's source is not in {}\n{HELP}", dir.display());
        Ok(Self::Dir(fs::canonicalize(dir)?))
    }

    /// As it stands between the braces in `Cargo.toml`.
    fn dependency(&self) -> Result<String> {
        let (key, value) = match self {
            Self::Dir(dir) => ("path", dir.to_str().context("Cargo needs a path in UTF-8")?),
            Self::Git(url) => ("git", url.as_str()),
        };
        Ok(format!("{key} = {}", toml::Value::from(value)))
    }
}
