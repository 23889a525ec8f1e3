//! Bundles: a zip of a directory with a [`Manifest`], to which packing adds `.millrun/`.
//!
//! ```text
//! millrun.toml           what to run
//! .millrun/stamp.json    the format's version, and what the program needs
//! .millrun/bin/NAME      a Rust job's program
//! ```

mod executable;
mod manifest;

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use millrun_storage::archive::{self, Packer};
use serde::{Deserialize, Serialize};

pub use self::executable::Needs;
pub use self::manifest::{Entry, Manifest};

const FORMAT: u32 = 1;
const STAMP: &str = ".millrun/stamp.json";

/// Users keep bundles, so this only ever gains defaulted fields.
#[derive(Serialize, Deserialize)]
struct Stamp {
    format: u32,
    program: Option<PackedProgram>,
}

#[derive(Serialize, Deserialize)]
struct PackedProgram {
    path: String,
    #[serde(flatten)]
    needs: Needs,
}

/// `millrun bundle`. The file appears whole or not at all.
pub fn write(dir: &Path, output: &Path) -> Result<()> {
    let cannot_write = || format!("cannot write {}", output.display());
    ensure!(
        File::open(output).ok().is_none_or(|old| is_zip(&old)),
        "{} exists, and is not a bundle\nhelp: name another file",
        output.display()
    );
    let absolute = std::path::absolute(output).with_context(cannot_write)?;
    let file = tempfile::Builder::new()
        .prefix(".millrun-")
        .permissions(fs::Permissions::from_mode(0o666))
        .tempfile_in(absolute.parent().with_context(cannot_write)?)
        .with_context(cannot_write)?;
    pack(dir, file.as_file(), &[output, file.path()])?;
    file.as_file().sync_all().with_context(cannot_write)?;
    let file = file.persist(output).map_err(|failure| failure.error).with_context(cannot_write)?;
    say!("Wrote {}, {} bytes", output.display(), file.metadata()?.len());
    Ok(())
}

pub fn is_zip(file: &File) -> bool {
    let mut magic = [0; 2];
    file.read_exact_at(&mut magic, 0).is_ok() && magic == *b"PK"
}

/// Packs `dir`, without its hidden entries, caches such as Cargo's `target`, and `left_out`.
pub fn pack(dir: &Path, to: &File, left_out: &[&Path]) -> Result<()> {
    let mut packer = Packer::new(to);
    let mut left_out: Vec<_> = left_out.iter().flat_map(fs::canonicalize).collect();
    let mut stamp = Stamp { format: FORMAT, program: None };
    if let Entry::Program(program) = Manifest::read(dir)?.entry {
        let source = dir.join(program);
        let path = format!(".millrun/bin/{}", source.file_name().unwrap_or_default().display());
        stamp.program = Some(PackedProgram { needs: Needs::of(&source)?, path: path.clone() });
        packer.add_file(&path, &source)?;
        left_out.extend(fs::canonicalize(source));
    }
    packer.add_bytes(STAMP, &serde_json::to_vec_pretty(&stamp)?)?;
    packer.add_tree(dir, |name| {
        let path = dir.join(name);
        !(name.as_os_str().as_encoded_bytes().starts_with(b".")
            || name.ends_with(".git")
            || name.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b".millrun-"))
            || path.join("CACHEDIR.TAG").exists()
            || fs::canonicalize(path).is_ok_and(|path| left_out.contains(&path)))
    })?;
    packer.finish()
}

/// Unpacks a bundle into `dir`. A program's path in the result is relative to `dir`.
pub fn unpack(bundle: &File, dir: &Path) -> Result<Manifest> {
    const HELP: &str = "help: make the bundle with `millrun bundle`, or copy it again";
    ensure!(
        is_zip(bundle),
        "it is neither a bundle nor an executable file\n\
         help: name a bundle, a directory with a millrun.toml, or a Rust job's program; run \
         scripts with `millrun streaming`"
    );
    archive::unpack(bundle, dir).map_err(|error| anyhow!("{error:#}\n{HELP}"))?;
    let stamp = fs::read(dir.join(STAMP)).map_err(|_| anyhow!("it has no {STAMP}\n{HELP}"))?;
    let stamp: Stamp = serde_json::from_slice(&stamp)
        .map_err(|cause| anyhow!("its {STAMP} cannot be read: {cause}\n{HELP}"))?;
    ensure!(
        stamp.format == FORMAT,
        "it has format {}, and this millrun knows format {FORMAT}\nhelp: use a newer millrun",
        stamp.format
    );
    let mut manifest = Manifest::read(dir)?;
    if let Entry::Program(path) = &mut manifest.entry {
        let program = stamp.program.with_context(|| format!("it holds no program\n{HELP}"))?;
        archive::check_stays_inside(Path::new(&program.path))?;
        program.needs.check()?;
        *path = program.path;
    }
    Ok(manifest)
}
