//! Packs directories as zip files, and unpacks zip and tar files without leaving their folder.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path};

use anyhow::{Context, Result, bail, ensure};
use flate2::bufread::MultiGzDecoder;
use walkdir::WalkDir;
use zip::read::{ExtractOptions, SymlinkExtractAction};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

const MAX_UNPACKED_BYTES: u64 = 64 << 30;

/// Writes a zip file whose bytes depend on names, contents and execute bits alone, so that packing
/// the same files again gives a blob that the cluster already has.
pub struct Packer<W: Write + Seek>(ZipWriter<BufWriter<W>>);

impl<W: Write + Seek> Packer<W> {
    pub fn new(to: W) -> Self {
        Self(ZipWriter::new(BufWriter::new(to)))
    }

    pub fn add_bytes(&mut self, name: &str, bytes: &[u8]) -> Result<()> {
        self.0.start_file(name, options(false))?;
        Ok(self.0.write_all(bytes)?)
    }

    pub fn add_file(&mut self, name: &str, path: &Path) -> Result<()> {
        let mut add = || {
            let metadata = path.metadata()?;
            ensure!(metadata.is_file(), "it is not a regular file");
            let options = options(metadata.permissions().mode() & 0o100 != 0);
            self.0.start_file(name, options.large_file(metadata.len() >= 1 << 31))?;
            Ok(io::copy(&mut File::open(path)?, &mut self.0).map(drop)?)
        };
        add().with_context(|| format!("cannot pack {}", path.display()))
    }

    /// Adds what `dir` holds, through links. `wanted` sees each path relative to `dir`.
    pub fn add_tree(&mut self, dir: &Path, wanted: impl Fn(&Path) -> bool) -> Result<()> {
        let walk = WalkDir::new(dir).min_depth(1).follow_links(true).sort_by_file_name();
        let is_wanted = |path: &Path| path.strip_prefix(dir).is_ok_and(&wanted);
        for entry in walk.into_iter().filter_entry(|entry| is_wanted(entry.path())) {
            let entry = match entry {
                Err(cause) if cause.path().is_some_and(|path| path != dir && !is_wanted(path)) => {
                    continue;
                }
                entry => entry.with_context(|| format!("cannot pack {}", dir.display()))?,
            };
            let name = (entry.path().strip_prefix(dir)?.to_str()).with_context(|| {
                format!("cannot pack {:?}: the name is not UTF-8", entry.path())
            })?;
            if entry.file_type().is_dir() {
                self.0.add_directory(name, options(true))?;
            } else {
                self.add_file(name, entry.path())?;
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        Ok(self.0.finish()?.flush()?)
    }
}

fn options(executable: bool) -> SimpleFileOptions {
    let mode = if executable { 0o755 } else { 0o644 };
    let options = SimpleFileOptions::default().last_modified_time(zip::DateTime::default());
    options.unix_permissions(mode).compression_level(Some(1))
}

/// Unpacks a zip, tar or gzipped tar file into `dir`, which is new and private.
pub fn unpack(mut archive: &File, dir: &Path) -> Result<()> {
    archive.rewind()?;
    std::fs::create_dir_all(dir)?;
    let mut archive = BufReader::new(archive);
    match archive.fill_buf()? {
        [0x1f, 0x8b, ..] => unpack_tar(MultiGzDecoder::new(archive), dir),
        start if start.get(257..262) == Some(b"ustar") => unpack_tar(archive, dir),
        _ => unpack_zip(archive, dir),
    }
}

fn unpack_zip(archive: impl Read + Seek, dir: &Path) -> Result<()> {
    let mut zip = ZipArchive::new(archive).context("it is not a whole zip or tar file")?;
    for name in zip.file_names() {
        check_stays_inside(Path::new(&*name?))?;
    }
    check_size(zip.decompressed_size().unwrap_or(0).try_into().unwrap_or(u64::MAX))?;
    let options = ExtractOptions::default().with_size_limit(MAX_UNPACKED_BYTES);
    let options = options.symlink_action(SymlinkExtractAction::ExtractRecursiveInFolder);
    Ok(zip.extract_with_options(dir, options)?)
}

fn unpack_tar(archive: impl Read, dir: &Path) -> Result<()> {
    let mut tar = tar::Archive::new(archive);
    let mut total = 0u64;
    for entry in tar.entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        check_stays_inside(&path)?;
        total = total.saturating_add(entry.size());
        check_size(total)?;
        // A read-only directory would refuse the entries after it, which create it anyway.
        if !entry.header().entry_type().is_dir() || entry.header().mode()? & 0o700 == 0o700 {
            // Links may point anywhere, as a Python environment's do. This never writes through one.
            entry.unpack_in(dir)?;
        }
    }
    // Reaches gzip's checksum.
    io::copy(&mut tar.into_inner().take(1 << 20), &mut io::sink())?;
    Ok(())
}

pub fn check_stays_inside(name: &Path) -> Result<()> {
    if !name.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        bail!("its entry {name:?} points outside its folder");
    }
    Ok(())
}

fn check_size(bytes: u64) -> Result<()> {
    ensure!(bytes <= MAX_UNPACKED_BYTES, "it holds more than {} GiB", MAX_UNPACKED_BYTES >> 30);
    Ok(())
}
