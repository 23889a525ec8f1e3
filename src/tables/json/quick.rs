//! Checks an object and finds its fields, faster than a full parser can, if it is written as programs
//! write it. Any other text, valid or not, is left to that parser.

use std::ops::Range;

use crate::sys::byte_mask;

const WINDOW: usize = 64;
const MAX_DEPTH: u32 = 32;

/// `None` unless `line` is such an object, and has none of `names` twice. `spans` start empty.
#[inline]
pub fn pick(line: &[u8], names: &[String], spans: &mut [Range<usize>]) -> Option<()> {
    let mut fields = Fields::of(line)?;
    while !fields.has_ended {
        let field = fields.next()?;
        for (name, span) in names.iter().zip(&mut *spans) {
            if name.as_bytes() == &line[field.name.clone()] {
                (std::mem::replace(span, field.value.clone()).end == 0).then_some(())?;
            }
        }
    }
    Some(())
}

pub struct Field {
    /// Within its quotes.
    pub name: Range<usize>,
    pub value: Range<usize>,
    /// Whether the value is a string without escapes.
    pub is_plain: bool,
}

/// Its methods return `None` to give up.
pub struct Fields<'a> {
    text: &'a [u8],
    at: usize,
    /// A bit for each quote and backslash not yet passed, in the window that ends at `window_end`.
    marks: u64,
    window_end: usize,
    /// Whether the object has ended, and the text with it.
    pub has_ended: bool,
}

impl<'a> Fields<'a> {
    #[inline(always)]
    pub fn of(text: &'a [u8]) -> Option<Self> {
        let mut fields = Self { text, at: 0, marks: 0, window_end: 0, has_ended: false };
        fields.expect(b'{').map(|()| fields)
    }

    #[inline(always)]
    pub fn next(&mut self) -> Option<Field> {
        (self.peek()? == b'"').then_some(())?;
        let name_start = self.at + 1;
        self.string()?.then_some(())?;
        let name = name_start..self.at - 1;
        self.expect(b':')?;
        let (first, start) = (self.peek()?, self.at);
        let is_plain = self.value(first, 0)?;
        let value = start..self.at;
        self.has_ended = self.ends_with(b'}')?;
        (!self.has_ended || self.at == self.text.len()).then_some(Field { name, value, is_plain })
    }

    /// Moves past one space, if there is one.
    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        if *self.text.get(self.at)? == b' ' {
            self.at += 1;
        }
        self.text.get(self.at).copied()
    }

    #[inline(always)]
    fn expect(&mut self, mark: u8) -> Option<()> {
        (self.peek()? == mark).then(|| self.at += 1)
    }

    /// Takes a comma or `close`, and says which.
    #[inline(always)]
    fn ends_with(&mut self, close: u8) -> Option<bool> {
        let found = self.peek()?;
        self.at += 1;
        (found == b',' || found == close).then_some(found == close)
    }

    /// Takes the value that starts with `first`, and says whether it is a string without escapes.
    #[inline(always)]
    fn value(&mut self, first: u8, depth: u32) -> Option<bool> {
        match first {
            b'"' => return self.string(),
            b'{' => self.collection(b'}', depth)?,
            b'[' => self.collection(b']', depth)?,
            b't' => self.word(b"true")?,
            b'f' => self.word(b"false")?,
            b'n' => self.word(b"null")?,
            _ => self.number()?,
        }
        Some(false)
    }

    #[inline(never)]
    fn collection(&mut self, close: u8, depth: u32) -> Option<()> {
        (depth < MAX_DEPTH).then(|| self.at += 1)?;
        let mut has_ended = self.expect(close).is_some();
        while !has_ended {
            if close == b'}' {
                (self.peek()? == b'"').then_some(())?;
                self.string()?;
                self.expect(b':')?;
            }
            let first = self.peek()?;
            self.value(first, depth + 1)?;
            has_ended = self.ends_with(close)?;
        }
        Some(())
    }

    #[inline(always)]
    fn word(&mut self, word: &[u8]) -> Option<()> {
        self.text[self.at..].starts_with(word).then(|| self.at += word.len())
    }

    #[inline(always)]
    fn number(&mut self) -> Option<()> {
        self.take_any(b"-");
        if !self.take_any(b"0") {
            self.digits()?;
        }
        if self.take_any(b".") {
            self.digits()?;
        }
        if self.take_any(b"eE") {
            self.take_any(b"+-");
            self.digits()?;
        }
        Some(())
    }

    #[inline(always)]
    fn take_any<const N: usize>(&mut self, bytes: &[u8; N]) -> bool {
        let next = self.text.get(self.at);
        bytes.iter().any(|byte| next == Some(byte)).then(|| self.at += 1).is_some()
    }

    #[inline(always)]
    fn digits(&mut self) -> Option<()> {
        let len = self.text[self.at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        (len > 0).then(|| self.at += len)
    }

    /// From its opening quote, which is the next mark, since nothing else takes one. Says whether it
    /// is without escapes.
    #[inline(always)]
    fn string(&mut self) -> Option<bool> {
        self.next_mark()?;
        let mut is_plain = true;
        loop {
            self.at = self.next_mark()? + 1;
            match &self.text[self.at - 1..] {
                [b'"', ..] => return Some(is_plain),
                [_, b'"' | b'\\', ..] => _ = self.next_mark()?,
                [_, b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => {}
                [_, b'u', rest @ ..] if rest.get(..4)?.iter().all(u8::is_ascii_hexdigit) => {}
                _ => return None,
            }
            is_plain = false;
        }
    }

    #[inline(always)]
    fn next_mark(&mut self) -> Option<usize> {
        while self.marks == 0 {
            self.marks = marks_from(self.text, self.window_end)?;
            self.window_end += WINDOW;
        }
        let mark = self.window_end - WINDOW + self.marks.trailing_zeros() as usize;
        self.marks &= self.marks - 1;
        Some(mark)
    }
}

/// Gives up at the text's end, and at a control character, which no string may hold.
#[inline(never)]
fn marks_from(text: &[u8], start: usize) -> Option<u64> {
    (start < text.len()).then_some(())?;
    let mut padded = [b' '; WINDOW];
    // Near the end, takes the last bytes instead, and drops those that have been seen.
    let from = start.min(text.len().saturating_sub(WINDOW));
    let window = text[from..].first_chunk().unwrap_or_else(|| {
        padded[..text.len()].copy_from_slice(text);
        &padded
    });
    // Without a branch, so that it is done on many bytes at once.
    (window.iter().fold(u8::MAX, |least, &byte| least.min(byte)) >= b' ').then_some(())?;
    let marks = window.as_chunks().0.iter().rev().fold(0, |marks, lane| {
        marks << 16 | u64::from(byte_mask(lane, b'"') | byte_mask(lane, b'\\'))
    });
    Some(marks >> (start - from))
}

#[cfg(test)]
pub mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    const SCALAR: &str = r#""(x|x{17}|x{61}|é|\\[n"\\]|\\u00e9){0,3}"|-?[01]{1,2}(\.0)?([eE][+-]?1)?|true|false|null"#;
    const NAME: &str = r#" ?"(a|b|c|d|e|\\u0061)" ?: ?"#;

    fn object(value: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
        let field = (NAME, value).prop_map(|(name, value)| name + &value);
        prop::collection::vec(field, 0..4).prop_map(|fields| format!("{{{}}}", fields.join(",")))
    }

    /// Objects, many with a character added, dropped or changed.
    pub fn lines() -> impl Strategy<Value = String> {
        let value = SCALAR.prop_recursive(2, 6, 3, |inner| {
            let list = prop::collection::vec(inner.clone(), 0..3);
            prop_oneof![object(inner), list.prop_map(|items| format!("[{}]", items.join(", ")))]
        });
        let change = (any::<prop::sample::Index>(), 0..2usize, r#"[\\",:{}\[\]\t.0eu -]?"#);
        (object(value), change).prop_map(|(line, (place, removed, added))| {
            let mut line: Vec<_> = line.chars().collect();
            let at = place.index(line.len());
            line.splice(at..at + removed, added.chars());
            String::from_iter(line)
        })
    }

    proptest! {
        #![proptest_config(seeded(5_000))]

        #[test]
        fn whatever_it_takes_the_full_parser_reads_alike(line in lines()) {
            let names = ["a".into(), "b".into()];
            let (mut found, mut expected) = ([0..0, 0..0], [0..0, 0..0]);
            if pick(line.as_bytes(), &names, &mut found).is_some() {
                prop_assert!(super::super::pick(&line, &names, &mut expected).is_ok());
                prop_assert_eq!(found, expected);
            }
        }
    }

    #[test]
    fn it_takes_what_python_and_serde_write() {
        let nested =
            r#"{"b": [1e-07, {"\"": []}, {}], "c": "padding to pass one window", "a": "\\"}"#;
        for line in [r#"{"a": "x\n\u00e9", "b": -0.5}"#, r#"{"b":null,"a":10}"#, nested] {
            assert!(pick(line.as_bytes(), &["a".into()], &mut [const { 0..0 }; 1]).is_some());
        }
    }
}
