//! A job's splits in one run of bytes. A million then take a third of the memory, and are sent and
//! stored in one copy.

use anyhow::{Context, Result};
use bincode::Options;
use millrun::model::Split;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const DAMAGED: &str = "a list of splits is damaged";
const LEN_BYTES: usize = size_of::<u32>();

/// One for each map, in the order of the tasks' numbers.
#[derive(Clone, Debug, Default)]
pub struct Splits {
    /// For each split its length, its size and place, its [`Whereabouts`], and the rest of it.
    bytes: Vec<u8>,
    starts: Vec<usize>,
    /// Read for each map that ends, by when its bytes have left the cache.
    places: Vec<u32>,
}

/// Where a split's data is stored.
#[derive(Serialize, Deserialize)]
pub struct Whereabouts<'a> {
    #[serde(borrow)]
    pub hosts: Vec<&'a str>,
    #[serde(borrow)]
    pub racks: Vec<&'a str>,
}

type Head = (u64, u32);

fn encoding() -> impl Options {
    bincode::options().allow_trailing_bytes()
}

impl Splits {
    /// Bytes from another process are to pass [`Self::check`] before a split is read.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        let (mut starts, mut rest) = (Vec::new(), &bytes[..]);
        while !rest.is_empty() {
            starts.push(bytes.len() - rest.len() + LEN_BYTES);
            rest = (rest.split_first_chunk())
                .and_then(|(len, tail)| tail.get(u32::from_le_bytes(*len) as usize..))
                .context("a list of splits is cut short")?;
        }
        let place = |&start: &usize| encoding().deserialize(&bytes[start..]).map(|it: Head| it.1);
        let places = starts.iter().map(place).collect::<Result<_, _>>().context(DAMAGED)?;
        Ok(Self { bytes, starts, places })
    }

    pub fn check(&self) -> Result<()> {
        let check = |map| self.decode::<(Head, Whereabouts, Split)>(map).map(drop);
        (0..self.len() as u32).try_for_each(check).context(DAMAGED)
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn len(&self) -> usize {
        self.starts.len()
    }

    pub fn is_empty(&self) -> bool {
        self.starts.is_empty()
    }

    pub fn get(&self, map: u32) -> Split {
        let (_, (hosts, racks), rest): (Head, _, Split) = self.read(map);
        Split { hosts, racks, ..rest }
    }

    /// A split without its hosts and racks, which its task has no use for.
    pub fn apart(&self, map: u32) -> (Whereabouts<'_>, Split) {
        let (_, whereabouts, rest): (Head, _, _) = self.read(map);
        (whereabouts, rest)
    }

    pub fn iter(&self) -> impl Iterator<Item = Split> {
        (0..self.len() as u32).map(|map| self.get(map))
    }

    /// As [`Split::size`].
    pub fn size(&self, map: u32) -> u64 {
        self.read::<Head>(map).0
    }

    /// As [`Split::place`].
    pub fn place(&self, map: u32) -> u32 {
        self.places[map as usize]
    }

    pub fn whereabouts(&self, map: u32) -> Whereabouts<'_> {
        self.read::<(Head, _)>(map).1
    }

    fn read<'a, T: Deserialize<'a>>(&'a self, map: u32) -> T {
        self.decode(map).expect("splits are checked when they are staged")
    }

    fn decode<'a, T: Deserialize<'a>>(&'a self, map: u32) -> bincode::Result<T> {
        encoding().deserialize(&self.bytes[self.starts[map as usize]..])
    }
}

impl FromIterator<Split> for Splits {
    fn from_iter<I: IntoIterator<Item = Split>>(splits: I) -> Self {
        let Self { mut bytes, mut starts, mut places } = Self::default();
        for mut split in splits {
            let whereabouts = (std::mem::take(&mut split.hosts), std::mem::take(&mut split.racks));
            bytes.extend([0; LEN_BYTES]);
            let (start, head): (_, Head) = (bytes.len(), (split.size(), split.place));
            (encoding().serialize_into(&mut bytes, &(head, whereabouts, split)))
                .expect("any split can be written to memory");
            let len = (bytes.len() - start) as u32;
            bytes[start - LEN_BYTES..start].copy_from_slice(&len.to_le_bytes());
            starts.push(start);
            places.push(head.1);
        }
        Self { bytes, starts, places }
    }
}

impl Serialize for Splits {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match serializer.is_human_readable() {
            true => serializer.collect_seq(self.iter()),
            false => serializer.serialize_bytes(&self.bytes),
        }
    }
}

impl<'de> Deserialize<'de> for Splits {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            return Vec::deserialize(deserializer).map(Self::from_iter);
        }
        Self::from_bytes(serde_bytes::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use millrun::model::{InputFile, Location, Range};

    use super::*;

    fn examples() -> Vec<Split> {
        let location = Location::parse("hdfs://namenode:1/a b/100%").unwrap();
        let file = InputFile { location, len: 1 << 40, tag: "v1".into(), block_bytes: 7 };
        let ranges = [Some(file), None].map(|file| Range { file, start: 3, len: 1 << 33 }).into();
        let (hosts, racks) = (vec!["ash".into(), "élm".into()], vec!["/north".into()]);
        vec![Split::default(), Split { ranges, hosts, racks, source: 2, place: 70_000 }]
    }

    #[test]
    fn splits_come_back_as_they_were_from_either_encoding() {
        let splits = Splits::from_iter(examples());
        let from_json = serde_json::from_slice(&serde_json::to_vec(&splits).unwrap()).unwrap();
        let from_bincode = bincode::deserialize(&bincode::serialize(&splits).unwrap()).unwrap();
        for splits in [splits, from_json, from_bincode] {
            splits.check().unwrap();
            assert_eq!(Vec::from_iter(splits.iter()), examples());
            assert_eq!((splits.size(1), splits.place(1)), (1 << 34, 70_000));
            assert_eq!(splits.whereabouts(1).hosts, ["ash", "élm"]);
        }
    }

    #[test]
    fn bytes_that_are_no_splits_are_refused() {
        let whole = Splits::from_iter(examples()).bytes;
        assert!(Splits::from_bytes(whole[..whole.len() - 1].into()).is_err());
        assert!(Splits::from_bytes(vec![2, 0, 0, 0, 9, 9]).unwrap().check().is_err());
    }
}
