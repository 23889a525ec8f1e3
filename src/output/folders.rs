//! The folders inside an output: named outputs, and one for each value of a key.

use std::collections::HashMap;

use anyhow::{Result, ensure};

use super::Output;
use crate::types::{Buffer, Text};

/// What file systems allow in a name.
const MAX_NAME_BYTES: usize = 255;

/// What Hive, Spark and DuckDB read as a key without a value.
const NO_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";

/// The outputs directly inside one.
#[derive(Default)]
pub struct Folders<'t> {
    /// In the order in which they were first used.
    pub outputs: Vec<Output<'t>>,
    pub has_keys: bool,
    /// By `NAME` or `COLUMN\0VALUE`, unescaped.
    places: HashMap<Vec<u8>, usize>,
    wanted: Buffer,
    /// Neighbouring records mostly share a folder.
    latest: Option<(Vec<u8>, usize)>,
}

impl<'t> Folders<'t> {
    /// The place in `outputs` of a folder, which `create` makes from its name if it is new.
    pub fn find(
        &mut self,
        name: &str,
        value: Option<impl Text>,
        create: impl FnOnce(&str) -> Result<Output<'t>>,
    ) -> Result<usize> {
        self.wanted.clear();
        self.wanted.put(name.as_bytes());
        if let Some(value) = &value {
            self.wanted.put_array([0]);
            value.write_text(&mut self.wanted);
        }
        if let Some((_, place)) = self.latest.as_ref().filter(|(key, _)| *key == *self.wanted) {
            return Ok(*place);
        }
        let place = match self.places.get(&*self.wanted) {
            Some(&place) => place,
            None => {
                let value = value.map(|_| &self.wanted[name.len() + 1..]);
                self.outputs.push(create(&folder_name(name, value)?)?);
                self.has_keys |= value.is_some();
                self.places.insert(self.wanted.to_vec(), self.outputs.len() - 1);
                self.outputs.len() - 1
            }
        };
        let (key, latest) = self.latest.get_or_insert_default();
        self.wanted[..].clone_into(key);
        *latest = place;
        Ok(place)
    }
}

/// Refuses what cannot name an output or a key's column.
pub fn check_name(name: &str) -> Result<()> {
    let is_plain = |it: char| it.is_alphanumeric() || it == '_' || it == '-';
    ensure!(
        !name.is_empty()
            && name.chars().all(is_plain)
            && !name.starts_with("part-")
            && name != "_SUCCESS",
        "{:?} cannot name an output folder\n\
         help: use letters, digits, _ and -, and do not start with part-",
        &name[..name.floor_char_boundary(MAX_NAME_BYTES)]
    );
    Ok(())
}

fn folder_name(name: &str, value: Option<&[u8]>) -> Result<String> {
    check_name(name)?;
    let folder = match value {
        None => name.to_owned(),
        Some([]) => format!("{name}={NO_VALUE}"),
        Some(value) if value == NO_VALUE.as_bytes() => format!("{name}=%5F{}", &NO_VALUE[1..]),
        Some(value) => format!("{name}={}", escaped(&value[..value.len().min(MAX_NAME_BYTES)])),
    };
    ensure!(
        folder.len() <= MAX_NAME_BYTES,
        "the name of the output folder {}… is over the limit of {MAX_NAME_BYTES} bytes\n\
         help: make folders of shorter keys",
        &folder[..folder.floor_char_boundary(60)]
    );
    Ok(folder)
}

/// Writes as `%XX` what paths, URIs, globs or shells give a meaning to, as Hive does.
fn escaped(value: &[u8]) -> String {
    let mut text = String::new();
    let escape = |bytes: &[u8]| bytes.iter().map(|byte| format!("%{byte:02X}")).collect::<String>();
    for chunk in value.utf8_chunks() {
        for character in chunk.valid().chars() {
            if character.is_alphanumeric() || "-_.".contains(character) {
                text.push(character);
            } else {
                text += &escape(character.encode_utf8(&mut [0; 4]).as_bytes());
            }
        }
        text += &escape(chunk.invalid());
    }
    text
}
