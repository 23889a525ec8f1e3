//! One of a job's inputs: a format, its paths, and the mapper that reads it.

use anyhow::Result;

use super::broadcast::Shipped;
use crate::Input;
use crate::input::{InputFile, InputFormat, Planning, Split};

/// The part of an input that does not depend on what its mapper writes to.
pub struct Source {
    pub format: Box<dyn Splitter>,
    /// Empty for the job's own inputs.
    pub inputs: Vec<Input>,
    /// What its mapper looks records up in.
    pub shipped: Vec<Shipped>,
}

/// [`InputFormat`] without its record type.
pub trait Splitter {
    fn splits(&self, planning: &Planning) -> Result<Vec<Split>>;
    fn can_split(&self, file: &InputFile) -> bool;
}

impl<F: InputFormat> Splitter for std::rc::Rc<F> {
    fn splits(&self, planning: &Planning) -> Result<Vec<Split>> {
        F::splits(self, planning)
    }

    fn can_split(&self, file: &InputFile) -> bool {
        F::can_split(self, file)
    }
}
