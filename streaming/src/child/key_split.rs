//! Divides a line that a command printed into a key and a value.

use anyhow::Result;
use millrun::Settings;

use crate::names;
use crate::record::Writable;
use crate::role::Role;
use crate::separator::Separator;

/// Where a line's key ends.
pub struct KeySplit {
    separator: Separator,
    fields: usize,
    /// For a combiner: the separator in its input.
    echoed: Option<Separator>,
    /// Whether a line that is all key has no value, and not an empty one.
    is_exact: bool,
}

impl KeySplit {
    pub fn new(role: Role, settings: &Settings) -> Result<Self> {
        let separator = |name| Separator::of(settings, name);
        let side = |separator_name, fields_name| -> Result<Self> {
            let fields = settings.parse::<i32>(fields_name)?.unwrap_or(1).max(1) as usize;
            Ok(Self { separator: separator(separator_name), fields, echoed: None, is_exact: false })
        };
        let map = side(names::MAP_OUTPUT_SEPARATOR, names::MAP_KEY_FIELDS)?;
        let reduce = side(names::REDUCE_OUTPUT_SEPARATOR, names::REDUCE_KEY_FIELDS)?;
        let is_exact = settings.flag(names::EXACT_LINES)? == Some(true);
        Ok(match role {
            Role::Mapper => Self { is_exact, ..map },
            Role::Reducer => reduce,
            Role::Combiner if is_exact => Self { is_exact, ..map },
            // A combiner prints as a reducer does, but its keys must stay the map's keys.
            Role::Combiner => {
                let is_alike = map.separator.bytes() == reduce.separator.bytes();
                let fields = if is_alike { map.fields } else { reduce.fields };
                Self { fields, echoed: Some(separator(names::REDUCE_INPUT_SEPARATOR)), ..reduce }
            }
        })
    }

    pub fn separator(&self) -> &[u8] {
        self.separator.bytes()
    }

    #[inline(always)]
    pub fn record<'a>(&self, line: &'a [u8]) -> (Writable<'a>, Writable<'a>) {
        let (key, value) = self.cut(line);
        let has_none = self.is_exact && key.len() == line.len();
        (Writable::Text(key), if has_none { Writable::Null } else { Writable::Text(value) })
    }

    #[inline(always)]
    pub fn cut<'a>(&self, line: &'a [u8]) -> (&'a [u8], &'a [u8]) {
        match self.separator.find_nth(line, self.fields) {
            Some(at) => self.separator.cut(line, at),
            None => self.cut_short_line(line),
        }
    }

    /// A line with too few fields is all key. But a combiner was given such a key with a separator
    /// and a value after it, and must be able to give it back.
    #[inline]
    fn cut_short_line<'a>(&self, line: &'a [u8]) -> (&'a [u8], &'a [u8]) {
        let Some(echoed) = &self.echoed else { return (line, &[]) };
        let cut = |separator: &Separator| {
            let at = (separator.find_nth(line, self.fields))
                .or_else(|| memchr::memmem::rfind(line, separator.bytes()));
            at.map(|at| separator.cut(line, at))
        };
        cut(&self.separator).or_else(|| cut(echoed)).unwrap_or((line, &[]))
    }
}
