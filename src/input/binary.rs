//! Input that is not cut at line ends: SequenceFiles, typed and raw bytes, and whole files.

use anyhow::{Context, Result};

use super::stream::Stream;
use super::{FileReader, InputFile, InputFormat, Location, Range};
use crate::scanner::Scanner;
use crate::sequence::SequenceReader;
use crate::task::catch_panic;
use crate::types::Buffer;
use crate::writable::{Encoding, PairReader, Writable};
use crate::{Task, Text};

/// The keys and values of Hadoop SequenceFiles, compressed or not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SequenceFiles {
    /// With the types that the file has.
    AsWritables,
    /// As [`Writable::Text`], printed as Java prints them.
    AsText,
    /// As [`Writable::Bytes`], still serialised. This reads any Java class.
    AsBytes,
}

impl InputFormat for SequenceFiles {
    type Record<'a> = (Writable<'a>, Writable<'a>);

    fn can_split(&self, _file: &InputFile) -> bool {
        true
    }

    fn read(
        &self,
        range: &Range,
        task: &Task,
        mut each: impl FnMut(Self::Record<'_>) -> Result<()>,
    ) -> Result<()> {
        let file = &range.input_file()?.location;
        let open = || {
            let mut reader = SequenceReader::new(FileReader::open_at(0, range, task)?)?;
            reader.narrow(range.start..range.end(), || FileReader::open(range, task))?;
            anyhow::Ok(reader)
        };
        let mut reader = open().with_context(|| file.clone())?;
        let mut text = Buffer::default();
        let outcome = catch_panic(|| match self {
            Self::AsWritables => reader.read(|key, value| each((key, value))),
            Self::AsText => reader.read(|key, value| {
                text.clear();
                key.write_text(&mut text);
                let key_len = text.len();
                value.write_text(&mut text);
                each((Writable::Text(&text[..key_len]), Writable::Text(&text[key_len..])))
            }),
            Self::AsBytes => reader.read_serialized(|key, value| each((key.into(), value.into()))),
        });
        outcome.with_context(|| format!("{file}, byte {}", reader.offset()))
    }
}

/// Files in which encoded keys and values take turns. They cannot be split.
#[derive(Clone, Copy, Debug)]
pub struct EncodedPairs(pub Encoding);

impl InputFormat for EncodedPairs {
    type Record<'a> = (Writable<'a>, Writable<'a>);

    fn read(
        &self,
        range: &Range,
        task: &Task,
        mut each: impl FnMut(Self::Record<'_>) -> Result<()>,
    ) -> Result<()> {
        let file = &range.input_file()?.location;
        let mut stream = Stream::whole(range, task).with_context(|| file.clone())?;
        let mut pairs = PairReader::new(&mut stream, self.0);
        let mut offset = 0;
        let outcome = catch_panic(|| {
            while let Some(pair) = pairs.next_pair()? {
                each(pair)?;
                offset = pairs.offset();
            }
            Ok(())
        });
        outcome.with_context(|| stream.place(offset))
    }
}

/// One record for each file: where it is, and all that it holds, decompressed.
#[derive(Clone, Copy, Debug)]
pub struct WholeFiles;

impl InputFormat for WholeFiles {
    type Record<'a> = (&'a Location, &'a [u8]);

    fn read(
        &self,
        range: &Range,
        task: &Task,
        mut each: impl FnMut(Self::Record<'_>) -> Result<()>,
    ) -> Result<()> {
        let file = &range.input_file()?.location;
        catch_panic(|| {
            let mut input = Scanner::new(Stream::whole(range, task)?, 0);
            while input.read_more()? {}
            each((file, input.unread()))
        })
        .with_context(|| file.clone())
    }
}
