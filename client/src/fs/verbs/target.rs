//! Where a copy or a move puts its sources.

use std::ffi::{OsStr, OsString};

use anyhow::Result;

use crate::fs::call::Call;
use crate::fs::glob;
use crate::fs::namespace::Namespace;
use crate::fs::place::{EXISTS, NOT_DIR, NOT_FOUND, Place};

pub struct Target {
    pub place: Place,
    is_dir: bool,
}

impl Target {
    /// The sources and the target, which is the home directory if there is only one operand.
    pub fn split<'a>(call: &Call<'a>) -> (&'a [OsString], &'a OsStr) {
        match call.operands {
            [sources @ .., target] if !sources.is_empty() => (sources, target),
            sources => (sources, OsStr::new(".")),
        }
    }

    /// Fails unless `text` can take this many `sources`.
    pub fn new(names: &Namespace, text: &OsStr, sources: usize, overwrite: bool) -> Result<Self> {
        let place = names.place(text)?;
        let last_name = text.as_encoded_bytes().rsplit(|&byte| byte == b'/').next();
        let must_be_dir = sources > 1 || matches!(last_name, Some(b"" | b"." | b".."));
        match &glob::expand(names, text)?[..] {
            [] if place.implies_directories() => Ok(Self { place, is_dir: must_be_dir }),
            [] if must_be_dir || place.parent().look()?.is_none() => Err(place.error(NOT_FOUND)),
            [] => Ok(Self { place, is_dir: false }),
            [file] if !file.status.is_dir && sources > 1 => Err(file.place.error(NOT_DIR)),
            [file] if !file.status.is_dir && !overwrite => Err(file.place.error(EXISTS)),
            [found] => Ok(Self { place: found.place.clone(), is_dir: found.status.is_dir }),
            _ => Err(place.error("Too many matches")),
        }
    }

    pub fn place_for(&self, source: &Place) -> Place {
        if self.is_dir { self.place.join(source.name()) } else { self.place.clone() }
    }
}
