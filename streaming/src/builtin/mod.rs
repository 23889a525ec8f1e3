//! Equivalents of the mapper and reducer classes that come with Hadoop.

mod aggregate;
mod selection;

use anyhow::{Context, Result};
use millrun::Settings;
use millrun::types::Buffer;

use self::aggregate::Aggregate;
use self::selection::Selection;
use crate::classes::Classes;
use crate::record::{Sink, Writable, excerpt, text_of};
use crate::role::Role;

pub const AGGREGATE_COMBINER: &str = "ValueAggregatorCombiner";
pub const AGGREGATE_REDUCER: &str = "ValueAggregatorReducer";

/// Like a command, it sees one record after another, and finds the ends of groups itself.
pub trait Builtin {
    fn put(&mut self, key: Writable, value: Writable, sink: &mut dyn Sink) -> Result<()>;

    fn finish(&mut self, _sink: &mut dyn Sink) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub enum Class {
    Identity,
    Other(fn(Role, &Settings) -> Result<Box<dyn Builtin>>),
}

const SELECTION: (&str, Class) = (
    "FieldSelectionMapReduce",
    Class::Other(|role, settings| Ok(Box::new(Selection::new(role, settings)?))),
);
const IDENTITY: (&str, Class) = ("IdentityReducer", Class::Identity);
const LONG_SUM: (&str, Class) =
    ("LongSumReducer", Class::Other(|_, _| Ok(Box::new(LongSum::default()))));
const AGGREGATE: Class =
    Class::Other(|role, settings| Ok(Box::new(Aggregate::new(role, settings)?)));

const MAPPERS: &[(&str, Class)] = &[
    ("IdentityMapper", Class::Identity),
    ("InverseMapper", Class::Other(|_, _| Ok(Box::new(Inverse)))),
    ("TokenCountMapper", Class::Other(|_, _| Ok(Box::new(TokenCount::default())))),
    SELECTION,
];
const COMBINERS: &[(&str, Class)] = &[IDENTITY, LONG_SUM, (AGGREGATE_COMBINER, AGGREGATE)];
const REDUCERS: &[(&str, Class)] = &[IDENTITY, LONG_SUM, (AGGREGATE_REDUCER, AGGREGATE), SELECTION];

pub fn classes(role: Role) -> Classes<Class> {
    Classes { place: role.name(), known: [MAPPERS, COMBINERS, REDUCERS][role as usize] }
}

struct Inverse;

impl Builtin for Inverse {
    fn put(&mut self, key: Writable, value: Writable, sink: &mut dyn Sink) -> Result<()> {
        sink.put(value, key)
    }
}

#[derive(Default)]
struct TokenCount(Buffer);

impl Builtin for TokenCount {
    fn put(&mut self, _key: Writable, value: Writable, sink: &mut dyn Sink) -> Result<()> {
        let tokens = text_of(value, &mut self.0).split(u8::is_ascii_whitespace);
        let mut tokens = tokens.filter(|token| !token.is_empty());
        tokens.try_for_each(|token| sink.put(Writable::Text(token), Writable::Long(1)))
    }
}

#[derive(Default)]
struct LongSum {
    /// The group's key, serialised, with its class and its sum.
    key: Buffer,
    group: Option<(millrun::writable::Class, i64)>,
    scratch: Buffer,
}

impl Builtin for LongSum {
    fn put(&mut self, key: Writable, value: Writable, sink: &mut dyn Sink) -> Result<()> {
        self.scratch.clear();
        key.serialize(&mut self.scratch);
        if *self.scratch != *self.key {
            self.finish(sink)?;
            std::mem::swap(&mut self.key, &mut self.scratch);
        }
        let number = match value {
            Writable::Long(number) => number,
            _ => parse(text_of(value, &mut self.scratch), "a whole number")?,
        };
        let (_, sum) = self.group.get_or_insert((key.class(), 0));
        *sum = sum.checked_add(number).with_context(|| {
            format!(
                "the sum for {} does not fit in 64 bits\n\
                 help: LongValueSum, under `-reducer aggregate`, has 128",
                excerpt(text_of(key, &mut self.scratch))
            )
        })?;
        Ok(())
    }

    fn finish(&mut self, sink: &mut dyn Sink) -> Result<()> {
        let Some((class, sum)) = self.group.take() else { return Ok(()) };
        sink.put(class.deserialize(&self.key).context("a key is malformed")?, Writable::Long(sum))
    }
}

fn parse<T: std::str::FromStr>(text: &[u8], kind: &str) -> Result<T> {
    (str::from_utf8(text).ok().and_then(|text| text.parse().ok())).with_context(|| {
        format!(
            "the value {} is not {kind}\nhelp: have the mapper print a key, a tab and the number",
            excerpt(text)
        )
    })
}
