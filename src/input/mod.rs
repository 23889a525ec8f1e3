//! Input formats: how files become splits, and splits become records.

mod ahead;
mod binary;
mod delimited;
mod file;
mod glances;
mod limit;
mod lines;
mod listing;
mod locality;
mod n_lines;
mod named;
mod planning;
mod rows;
mod skipping;
mod stream;
#[cfg(test)]
mod tests;
mod text;
mod words;
mod xml;
mod xml_pattern;

use anyhow::Result;
pub use binary::{EncodedPairs, SequenceFiles, WholeFiles};
pub use file::FileReader;
pub(crate) use glances::Glances;
#[doc(hidden)]
pub use limit::feed_mapper;
#[doc(hidden)]
pub use lines::LineReader;
#[doc(hidden)]
pub use listing::list_files;
#[doc(hidden)]
pub use locality::locate;
pub use n_lines::NLines;
pub use named::NamedFormat;
pub use planning::Planning;
#[doc(hidden)]
pub use planning::{default_reduces, reduces_setting};
pub use rows::Rows;
#[doc(hidden)]
pub use skipping::read_range;
pub(crate) use stream::Stream;
pub(crate) use text::{BYTE_ORDER_MARK, read_text};
pub use text::{KeyValueLines, TextLines};
pub use words::{Words, words};
pub use xml::XmlRecords;

use crate::Task;
pub use crate::model::{InputFile, Location, Range, Split};

/// A kind of input. Implement it to read your own format, or to say where its splits are stored.
pub trait InputFormat: 'static {
    /// What the mapper is given. It may borrow from the read buffer.
    type Record<'a>;

    /// Whether a range of `file` can be read without the bytes before it.
    fn can_split(&self, _file: &InputFile) -> bool {
        false
    }

    /// Cuts the input into splits, in input order. Runs once, in the client.
    fn splits(&self, planning: &Planning) -> Result<Vec<Split>> {
        planning.even_splits(|file| self.can_split(file))
    }

    /// Gives `each` the records that belong to `range`, in order, and stops at its first error.
    /// However a file is cut into ranges, each record must belong to exactly one.
    ///
    /// Tasks call this through `read_range`, which deals with corrupt input.
    fn read(
        &self,
        range: &Range,
        task: &Task,
        each: impl FnMut(Self::Record<'_>) -> Result<()>,
    ) -> Result<()>;
}
