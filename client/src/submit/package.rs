//! A job's program and files, in the form in which they travel.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use millrun::model::{CacheFile, CacheKind, Location, Settings};
use millrun::runner::StandardArguments;
use millrun_protocol::job::{Form, Program, Shipment};
use millrun_storage::BlobId;
use millrun_storage::archive::Packer;

use super::copies::Copies;
use super::fingerprint::MAX_NAMED_FILES;
use crate::builtin::Builtin;
use crate::bundle::{self, Entry, Needs};

/// A file to ship.
pub struct Parcel {
    pub file: File,
    pub shipment: Shipment,
}

pub struct Package {
    /// The program as trackers start it.
    pub program: Program,
    /// Its executable on this machine.
    pub local_executable: PathBuf,
    pub parcel: Option<Parcel>,
    pub settings: Settings,
    pub bundle_dir: Option<Location>,
    /// The small files at the top of a bundle, by which to name what has changed in it.
    pub scripts: Vec<(String, BlobId)>,
}

impl Package {
    pub fn builtin(builtin: Builtin, args: Vec<OsString>) -> Result<Self> {
        Ok(Self {
            program: Program { executable: None, args: builtin.program_args(args) },
            local_executable: std::env::current_exe().context("cannot find the millrun binary")?,
            parcel: None,
            settings: Settings::default(),
            bundle_dir: None,
            scripts: Vec::new(),
        })
    }

    /// Opens a bundle, a directory to pack as one, or a program.
    pub fn open(name: &OsStr, args: Vec<OsString>, copies: &Copies) -> Result<Self> {
        let location = Location::parse(name)?;
        let path = &copies.local(&location)?;
        if !location.is_local() {
            // Not every file system has an execute bit.
            std::fs::set_permissions(path, Permissions::from_mode(0o700))?;
        }
        let mut file = File::open(path).map_err(|cause| {
            anyhow!("cannot open {}: {cause}\nhelp: name a bundle or a program", path.display())
        })?;
        let metadata = file.metadata()?;
        if metadata.is_dir() {
            file = copies.new_file()?;
            bundle::pack(path, &file, &[])?;
        } else if metadata.permissions().mode() & 0o111 != 0 && !bundle::is_zip(&file) {
            Needs::of(path)?.check()?;
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            return Ok(Self {
                program: Program { executable: Some(name.clone()), args },
                local_executable: path.clone(),
                parcel: Some(Parcel::new(file, Form::File(name))?),
                settings: Settings::default(),
                bundle_dir: None,
                scripts: Vec::new(),
            });
        }
        let dir = copies.new_dir()?;
        let manifest = bundle::unpack(&file, &dir)
            .with_context(|| format!("cannot use the bundle {}", name.display()))?;
        let (program, local_executable) = match manifest.entry {
            Entry::Program(name) => {
                (Program { executable: Some(name.clone()), args }, dir.join(name))
            }
            Entry::Streaming(commands) => {
                let commands = commands.into_iter().map(OsString::from);
                let args = commands.chain(streaming_arguments(args)?).collect();
                let package = Self::builtin(Builtin::Streaming, args)?;
                (package.program, package.local_executable)
            }
        };
        Ok(Self {
            program,
            local_executable,
            parcel: Some(Parcel::new(file, Form::Bundle)?),
            settings: manifest.settings,
            scripts: scripts(&dir)?,
            bundle_dir: Some(Location::parse(dir)?),
        })
    }
}

fn scripts(dir: &Path) -> Result<Vec<(String, BlobId)>> {
    const MAX_BYTES: u64 = 1 << 20;
    let is_small = |entry: &std::fs::DirEntry| {
        entry.metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_BYTES)
    };
    let hash = |entry: std::fs::DirEntry| {
        let blob = File::open(entry.path()).and_then(|file| BlobId::of(&file)).ok()?;
        Some((entry.file_name().to_string_lossy().into_owned(), blob))
    };
    let small = std::fs::read_dir(dir)?.flatten().filter(is_small);
    Ok(small.filter_map(hash).take(MAX_NAMED_FILES).collect())
}

/// A bundle of scripts takes streaming's options, or else a Rust job's `INPUT... OUTPUT`.
fn streaming_arguments(args: Vec<OsString>) -> Result<Vec<OsString>> {
    if args.iter().any(|arg| arg == "-input" || arg == "--help" || arg == "-h") {
        return Ok(args);
    }
    let StandardArguments { inputs, output, reduces, .. } = StandardArguments::parse(args, true)?;
    let options = (inputs.into_iter().map(|input| ("-input", input)))
        .chain(output.map(|output| ("-output", output)))
        .chain(reduces.map(|reduces| ("-numReduceTasks", reduces.to_string().into())));
    Ok(options.flat_map(|(flag, value)| [flag.into(), value]).collect())
}

impl Parcel {
    fn new(file: File, form: Form) -> Result<Self> {
        Ok(Self { shipment: Shipment { blob: BlobId::of(&file)?, form }, file })
    }

    /// A directory travels as an archive.
    pub fn of_cache_file(cached: &CacheFile, copies: &Copies) -> Result<Self> {
        let (path, name) = (&copies.local(&cached.location)?, cached.name.clone());
        let pack = || {
            let metadata = path.metadata()?;
            if metadata.is_dir() {
                let file = copies.new_file()?;
                let mut packer = Packer::new(&file);
                packer.add_tree(path, |_| true).and_then(|()| packer.finish())?;
                return Self::new(file, Form::Archive(name));
            }
            ensure!(metadata.is_file(), "it is not a regular file");
            let form = match cached.kind {
                CacheKind::Plain => Form::File(name),
                CacheKind::Archive => Form::Archive(name),
            };
            Self::new(File::open(path)?, form)
        };
        pack().with_context(|| format!("cannot ship {}", cached.location))
    }
}

/// The parcels of a job's cache files. Two with one name would hide each other.
pub fn cache_parcels(cache: &[CacheFile], copies: &Copies) -> Result<Vec<Parcel>> {
    let mut by_name = std::collections::BTreeMap::new();
    for cached in cache {
        let first = *by_name.entry(&cached.name).or_insert(cached);
        ensure!(
            first == cached,
            "{} and {} would both be shipped as {}\nhelp: rename one, as in PATH#NAME",
            first.location,
            cached.location,
            cached.name
        );
    }
    by_name.into_values().map(|cached| Parcel::of_cache_file(cached, copies)).collect()
}
