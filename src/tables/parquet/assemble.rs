//! Puts a row together from its stored columns.

use std::ops::Range;

use anyhow::{Result, ensure};
use parquet::basic::{ConvertedType, Repetition};
use parquet::schema::types::Type;

use super::leaf::Leaf;
use crate::tables::datum::Datum;

/// A field of the schema.
pub struct Node {
    /// The definition level from which it is not null.
    defined_at: i16,
    leaves: Range<usize>,
    shape: Shape,
}

enum Shape {
    Leaf,
    Struct(Vec<(String, Node)>),
    /// A map's item is a struct of a key and a value.
    Repeated {
        item: Box<Node>,
        level: i16,
        is_map: bool,
    },
}

/// The definition and repetition levels on the way to a field.
#[derive(Clone, Copy, Default)]
pub struct Levels {
    pub definition: i16,
    pub repetition: i16,
}

impl Levels {
    pub fn optional(self) -> Self {
        Self { definition: self.definition + 1, ..self }
    }

    pub fn repeated(self) -> Self {
        Self { repetition: self.repetition + 1, ..self.optional() }
    }
}

impl Node {
    /// `leaves` counts the stored columns of the fields so far.
    pub fn of(field: &Type, above: Levels, leaves: &mut usize) -> Result<Self> {
        match field.get_basic_info().repetition() {
            Repetition::REQUIRED => Self::present(field, above, leaves),
            Repetition::OPTIONAL => Self::present(field, above.optional(), leaves),
            Repetition::REPEATED => {
                Ok(Self::present(field, above.repeated(), leaves)?.repeated(above, false))
            }
        }
    }

    fn present(field: &Type, levels: Levels, leaves: &mut usize) -> Result<Self> {
        let first = *leaves;
        let shape = if field.is_primitive() {
            *leaves += 1;
            Shape::Leaf
        } else if let Some(collection) = Self::collection(field, levels, leaves)? {
            return Ok(collection);
        } else {
            let fields = field.get_fields().iter();
            let fields = fields.map(|it| Ok((it.name().into(), Self::of(it, levels, leaves)?)));
            Shape::Struct(fields.collect::<Result<_>>()?)
        };
        ensure!(*leaves > first, "the column {:?} is a struct without fields", field.name());
        Ok(Self { defined_at: levels.definition, leaves: first..*leaves, shape })
    }

    /// A list or a map, in any of the layouts that the format has had.
    fn collection(group: &Type, levels: Levels, leaves: &mut usize) -> Result<Option<Self>> {
        let is_repeated = |it: &Type| it.get_basic_info().repetition() == Repetition::REPEATED;
        let [inner] = group.get_fields() else { return Ok(None) };
        let fields = if inner.is_group() { inner.get_fields() } else { &[] };
        let is_item = inner.name() == "array" || inner.name() == format!("{}_tuple", group.name());
        let (item, is_map) = match (group.get_basic_info().converted_type(), fields) {
            _ if !is_repeated(inner) => return Ok(None),
            (ConvertedType::LIST, [item]) if !is_item && !is_repeated(item) => {
                (Self::of(item, levels.repeated(), leaves)?, false)
            }
            (ConvertedType::LIST, _) => (Self::present(inner, levels.repeated(), leaves)?, false),
            (ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE, _) => {
                (Self::present(inner, levels.repeated(), leaves)?, fields.len() == 2)
            }
            _ => return Ok(None),
        };
        Ok(Some(item.repeated(levels, is_map)))
    }

    fn repeated(self, above: Levels, is_map: bool) -> Self {
        let (leaves, level) = (self.leaves.clone(), above.repetition + 1);
        let shape = Shape::Repeated { item: self.into(), level, is_map };
        Self { defined_at: above.definition, leaves, shape }
    }

    /// Takes the field's next value. One that cannot be read is null, and sets `fault`.
    #[inline]
    pub fn take<'a>(&'a self, leaves: &'a [Leaf], fault: &mut Option<&'static str>) -> Datum<'a> {
        let first = &leaves[self.leaves.start];
        let without_values = |datum| {
            leaves[self.leaves.clone()].iter().for_each(|leaf| drop(leaf.take()));
            datum
        };
        match &self.shape {
            Shape::Leaf => first.take().inspect_err(|&it| *fault = Some(it)).unwrap_or(Datum::Null),
            _ if first.definition() < self.defined_at => without_values(Datum::Null),
            Shape::Struct(fields) => {
                let fields = fields.iter();
                let take = |(name, it): &'a (String, Self)| {
                    (Datum::Text(name.into()), it.take(leaves, fault))
                };
                Datum::Object(fields.map(take).collect())
            }
            &Shape::Repeated { is_map, .. } if first.definition() == self.defined_at => {
                without_values(if is_map {
                    Datum::Object(Vec::new())
                } else {
                    Datum::List(Vec::new())
                })
            }
            Shape::Repeated { item, level, is_map } => {
                let mut items = vec![item.take(leaves, fault)];
                while first.repetition() == *level {
                    items.push(item.take(leaves, fault));
                }
                if *is_map {
                    Datum::Object(items.into_iter().filter_map(entry).collect())
                } else {
                    Datum::List(items)
                }
            }
        }
    }
}

fn entry(item: Datum<'_>) -> Option<(Datum<'_>, Datum<'_>)> {
    let Datum::Object(fields) = item else { return None };
    let [(_, key), (_, value)] = fields.try_into().ok()?;
    Some((key, value))
}
