//! An XML mark that is a regular expression: Hadoop's `slowmatch`.

use std::io::{self, Read};
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use memchr::memmem::Finder;
use regex_automata::Input;
use regex_automata::meta::Regex;
use regex_automata::util::syntax;

use crate::scanner::{Corrupt, Scanner};

/// A search sees at least this far beyond a match's start, so a longer one may be missed.
const MAX_MATCH_BYTES: usize = 64 << 10;

/// Matches the mark or, as its second pattern, the start of a CDATA section.
#[derive(Clone, Debug)]
pub struct Pattern(Regex);

impl Pattern {
    pub fn new(mark: &str) -> Result<Self> {
        let bytewise = syntax::Config::new().unicode(false).utf8(false);
        let parsed = syntax::parse_many_with(&[mark, r"CDATA\["], &bytewise)
            .with_context(|| format!("the XML mark {mark:?} is not a regular expression"))?;
        ensure!(
            parsed[0].properties().minimum_len() != Some(0),
            "the XML mark {mark:?} matches empty text"
        );
        Ok(Self(Regex::builder().build_many_from_hir(&parsed)?))
    }

    /// Reads until the unread bytes have a match outside CDATA, and returns where.
    pub fn find(&self, input: &mut Scanner<impl Read>) -> io::Result<Option<Range<usize>>> {
        let mut from = 0;
        loop {
            let is_all = !input.fill(from + MAX_MATCH_BYTES + 1)?;
            let unread = input.unread();
            let certain = if is_all { unread.len() } else { unread.len() - MAX_MATCH_BYTES };
            let found = self.0.find(Input::new(unread).range(from..));
            from = match found.filter(|found| found.start() < certain) {
                None if is_all => return Ok(None),
                None => certain,
                Some(mark) if mark.pattern().as_usize() == 0 => return Ok(Some(mark.range())),
                Some(section) => {
                    let start = input.offset() + section.start() as u64;
                    input.find(&Finder::new("]]>"), section.end())?.ok_or_else(|| {
                        Corrupt::error(format!("the CDATA section at byte {start} is never closed"))
                    })?
                }
            };
        }
    }
}
