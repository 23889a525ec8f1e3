//! Hadoop's `HashPartitioner` and `KeyFieldBasedPartitioner`.

use anyhow::Result;
use millrun::Settings;
use millrun::types::Buffer;

use super::spec::{KeyOptions, KeySpec};
use crate::classes::Classes;
use crate::record::{Writable, text_of};
use crate::separator::Separator;
use crate::{java, names};

pub const TOTAL_ORDER: &str = "TotalOrderPartitioner";

/// Each with whether it hashes by key specs.
pub const PARTITIONERS: Classes<bool> = Classes {
    place: "partitioner",
    known: &[("KeyFieldBasedPartitioner", true), ("HashPartitioner", false), (TOTAL_ORDER, false)],
};

pub struct Partitioner {
    partitions: u32,
    fields: Option<Fields>,
}

struct Fields {
    specs: Vec<KeySpec>,
    separator: Separator,
    printed: Buffer,
    decoded: String,
}

impl Partitioner {
    pub fn new(settings: &Settings, partitions: u32) -> Result<Self> {
        // As in Hadoop, a job with one reduce never looks at its partitioner.
        let class = settings.get(names::PARTITIONER).filter(|_| partitions > 1);
        let class = class.unwrap_or("HashPartitioner");
        let fields = PARTITIONERS.get(class)?.then(|| Fields::new(settings)).transpose()?;
        Ok(Self { partitions, fields })
    }

    #[inline(always)]
    pub fn partition(&mut self, key: Writable) -> u32 {
        let hash = match (&mut self.fields, key) {
            _ if self.partitions == 1 => return 0,
            (None, Writable::Text(text)) => java::hash_bytes(1, text),
            (None, _) => java::hash_writable(key),
            (Some(fields), _) => fields.hash(key),
        };
        (hash & i32::MAX) as u32 % self.partitions
    }
}

impl Fields {
    fn new(settings: &Settings) -> Result<Self> {
        let specs = match settings.parse::<i32>(names::PARTITION_FIELDS)? {
            Some(count @ 1..) => vec![KeySpec::fields_up_to(count as usize)],
            Some(_) => Vec::new(),
            None => KeyOptions::of(settings, names::PARTITIONER_OPTIONS)?.specs,
        };
        let separator = Separator::of(settings, names::KEY_FIELD_SEPARATOR);
        Ok(Self { specs, separator, printed: Buffer::default(), decoded: String::new() })
    }

    fn hash(&mut self, key: Writable) -> i32 {
        let key = java::decode(text_of(key, &mut self.printed), &mut self.decoded);
        if self.specs.is_empty() {
            return java::hash_string(key);
        }
        let parts =
            self.specs.iter().filter_map(|spec| spec.select(key.as_bytes(), &self.separator));
        parts.fold(0, java::hash_bytes)
    }
}
