//! Remembers a reduce's largest groups, which show where a job is skewed.

use anyhow::Result;

use crate::runner::protocol::HotKey;
use crate::types::Buffer;

const COUNT: usize = 5;
const SHOWN_BYTES: usize = 100;

#[derive(Default)]
pub struct HotKeys {
    /// Each group's size and encoded key, largest first. The earlier group wins a tie.
    groups: Vec<(u64, Vec<u8>)>,
    /// The size that a group has to beat.
    floor: u64,
}

impl HotKeys {
    #[inline(always)]
    pub(super) fn wants(&self, records: u64) -> bool {
        records > self.floor
    }

    #[cold]
    pub(super) fn insert(&mut self, records: u64, key: &[u8]) {
        let place = self.groups.partition_point(|&(size, _)| size >= records);
        self.groups.insert(place, (records, key.to_vec()));
        self.groups.truncate(COUNT);
        self.floor = self.groups.get(COUNT - 1).map_or(0, |&(size, _)| size);
    }

    /// `describe` turns an encoded key into text.
    pub fn describe(
        self,
        describe: impl Fn(&mut [u8], &mut Buffer) -> Result<()>,
    ) -> Result<Vec<HotKey>> {
        let hot_key = |(records, mut key): (u64, Vec<u8>)| {
            let mut text = Buffer::default();
            describe(&mut key, &mut text)?;
            Ok(HotKey { key: readable(&text), records })
        };
        self.groups.into_iter().map(hot_key).collect()
    }
}

/// Escapes what is not UTF-8 or would not show, and cuts the result short.
fn readable(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes[..bytes.len().min(2 * SHOWN_BYTES)].utf8_chunks() {
        for character in chunk.valid().chars() {
            if character.is_control() {
                text.extend(character.escape_default());
            } else {
                text.push(character);
            }
        }
        text += &chunk.invalid().escape_ascii().to_string();
    }
    if text.len() > SHOWN_BYTES {
        text.truncate(text.floor_char_boundary(SHOWN_BYTES));
        text.push('…');
    }
    text
}

#[cfg(test)]
mod tests {
    use std::cmp::Reverse;

    use super::*;
    use crate::Key;
    use crate::engine::{Groups, Layout, SortBuffer};
    use crate::types::describe_key;

    type Pair<'a> = (&'a [u8], Reverse<i32>);

    #[test]
    fn the_five_largest_groups_are_named_even_if_their_values_go_unread() {
        let long = "é".repeat(80);
        let names = [&b"a"[..], b"b\xff\n", b"c", b"d", b"e", long.as_bytes(), b"\xfe"];
        let mut buffer = SortBuffer::new(1 << 20);
        for (name, size) in names.into_iter().zip([2, 7, 1, 2, 2, 3, 9]) {
            let mut key = Buffer::default();
            Pair::encode((name, Reverse(-size)), true, &mut key);
            (0..size).for_each(|_| assert!(buffer.push(0, &key, b"")));
        }
        let mut groups = Groups::new(buffer.drain().into(), Layout::Plain);
        while groups.next_group().unwrap().is_some() {}

        let found = groups.hot_keys.describe(|key, text| describe_key::<Pair>(key, true, text));
        let found: Vec<_> = found.unwrap().into_iter().map(|it| (it.key, it.records)).collect();
        let cut = "é".repeat(50) + "…";
        let expected =
            [("\\xfe, -9", 9), ("b\\xff\\n, -7", 7), (&cut, 3), ("a, -2", 2), ("d, -2", 2)];
        assert_eq!(found, expected.map(|(key, records)| (key.to_owned(), records)));
    }
}
