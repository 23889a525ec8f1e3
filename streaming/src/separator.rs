//! Finds the separators between a line's fields.

use memchr::memmem::Finder;
use millrun::Settings;
use millrun::sys::byte_mask;

#[derive(Clone, Debug)]
pub struct Separator(Finder<'static>);

impl Separator {
    pub fn new(text: &str) -> Self {
        Self(Finder::new(text).into_owned())
    }

    /// The one in the setting `name`, or a tab.
    pub fn of(settings: &Settings, name: &str) -> Self {
        Self::new(settings.get(name).unwrap_or("\t"))
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        self.0.needle()
    }

    #[inline(always)]
    pub fn find(&self, line: &[u8]) -> Option<usize> {
        match *self.bytes() {
            [byte] => find_byte(byte, line),
            _ => self.0.find(line),
        }
    }

    /// Where the separator after field `count` starts. Fields count from 1.
    #[inline(always)]
    pub fn find_nth(&self, line: &[u8], count: usize) -> Option<usize> {
        let start = self.field_start(line, count)?;
        Some(start + self.find(&line[start..])?)
    }

    #[inline(always)]
    pub fn field_start(&self, line: &[u8], field: usize) -> Option<usize> {
        let mut start = 0;
        // An empty separator is found at the start every time.
        for _ in 1..field.min(line.len() + 2) {
            start += self.find(&line[start..])? + self.bytes().len();
        }
        Some(start)
    }

    pub fn split<'a>(&self, line: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        let mut rest = Some(line);
        std::iter::from_fn(move || {
            let line = rest.take()?;
            let Some(at) = self.find(line).filter(|_| !self.bytes().is_empty()) else {
                return Some(line);
            };
            let (field, after) = self.cut(line, at);
            rest = Some(after);
            Some(field)
        })
    }

    /// What comes before and after the separator that starts at `at`.
    #[inline(always)]
    pub fn cut<'a>(&self, line: &'a [u8], at: usize) -> (&'a [u8], &'a [u8]) {
        (&line[..at], &line[at + self.bytes().len()..])
    }
}

/// `memchr`, without its call for a byte that is near the start.
#[inline(always)]
fn find_byte(byte: u8, bytes: &[u8]) -> Option<usize> {
    let Some((head, rest)) = bytes.split_first_chunk() else {
        return bytes.iter().position(|&other| other == byte);
    };
    match byte_mask(head, byte) {
        0 => memchr::memchr(byte, rest).map(|at| head.len() + at),
        mask => Some(mask.trailing_zeros() as usize),
    }
}
