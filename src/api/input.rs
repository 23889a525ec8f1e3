//! What a job can read: paths, and the outputs of earlier stages.

use std::ffi::OsString;
use std::rc::Rc;

use anyhow::Result;

use crate::runner::protocol::PlanRequest;

/// The output of a stage of a [`Pipeline`](crate::Pipeline), for later stages to read.
///
/// Unless the stage was given an [`output`](crate::Ready::output), its files are removed once this
/// and its clones have been dropped and its readers have finished.
#[derive(Clone, Debug)]
pub struct Dataset(pub(super) Rc<u32>);

impl Dataset {
    /// What the stage writes to [`Output::named`](crate::Output::named), which may be nothing.
    pub fn named(&self, name: &str) -> Input {
        Input { place: Place::Stage(*self.0, Some(name.into())), _hold: Some(self.clone()) }
    }
}

/// A file, a directory, a glob or a [`Dataset`].
#[derive(Clone, Debug)]
pub struct Input {
    pub(super) place: Place,
    _hold: Option<Dataset>,
}

#[derive(Clone, Debug)]
pub(super) enum Place {
    Path(OsString),
    /// With the name of one of its outputs.
    Stage(u32, Option<String>),
}

impl<T: Into<OsString>> From<T> for Input {
    fn from(path: T) -> Self {
        Self { place: Place::Path(path.into()), _hold: None }
    }
}

impl From<Dataset> for Input {
    fn from(dataset: Dataset) -> Self {
        Self { place: Place::Stage(*dataset.0, None), _hold: Some(dataset) }
    }
}

impl From<&Dataset> for Input {
    fn from(dataset: &Dataset) -> Self {
        dataset.clone().into()
    }
}

impl Input {
    /// Returns the stage that this reads, and leaves it to the pipeline to keep its files.
    pub(super) fn release(&mut self) -> Option<u32> {
        self._hold.take().map(|dataset| *dataset.0)
    }

    pub(super) fn path(&self) -> Option<&OsString> {
        match &self.place {
            Place::Path(path) => Some(path),
            Place::Stage(..) => None,
        }
    }

    pub(super) fn paths(&self, request: &PlanRequest) -> Result<Vec<OsString>> {
        match &self.place {
            Place::Path(path) => Ok(vec![path.clone()]),
            Place::Stage(stage, name) => request.paths_of(*stage, name.as_deref()),
        }
    }
}
