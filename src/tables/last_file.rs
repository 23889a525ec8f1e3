//! Keeps what a format has found out about a file, since a sample reads many of its ranges in a row.

use std::sync::{Arc, Mutex};

use anyhow::Result;

use crate::input::InputFile;
use crate::task::lock;

pub struct LastFile<T>(Mutex<Option<(InputFile, Arc<T>)>>);

impl<T> LastFile<T> {
    pub fn get(&self, file: &InputFile, find: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let mut last = lock(&self.0);
        match &*last {
            Some((known, found)) if known == file => Ok(found.clone()),
            _ => Ok(last.insert((file.clone(), find()?.into())).1.clone()),
        }
    }
}

impl<T> Default for LastFile<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

/// A copy of a format may be given other options, so it starts with nothing.
impl<T> Clone for LastFile<T> {
    fn clone(&self) -> Self {
        Self::default()
    }
}
