//! The rules of quoting, which the cutter and the search for a range's first record share.
//!
//! They give every run of bytes one reading, malformed or not, so that all readers of a file agree
//! on where its records start. The `csv` crate hides its state and accepts misplaced quotes.

pub const QUOTE: u8 = b'"';

/// What a file's cells may be separated by without the job saying so.
pub const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect {
    pub separator: u8,
    /// Whether a space follows each separator, and is no part of the cell.
    pub is_padded: bool,
    /// Whether a cell may be in quotes. If not, a quote is a character like any other.
    pub has_quotes: bool,
    /// A longer quoted cell fails the job, so this far from any quote a line is outside quotes.
    pub max_quoted_bytes: usize,
}

/// The rest of a quoted cell.
pub struct Quoted {
    /// Where its closing quote is, if it has one.
    pub close: Option<usize>,
    /// Whether a quote in it is neither doubled nor at the cell's end.
    pub has_stray_quote: bool,
}

impl Dialect {
    /// Whether `at` is where a cell would start, in `text` that starts a line.
    #[inline]
    pub fn starts_cell(&self, text: &[u8], at: usize) -> bool {
        match text[..at] {
            [] | [.., b'\n' | b'\r'] => true,
            [.., before, b' '] if self.is_padded => before == self.separator,
            [.., last] => last == self.separator,
        }
    }

    /// Follows a quoted cell from `from`, and gives `content` its pieces.
    #[inline]
    pub fn quoted(&self, text: &[u8], mut from: usize, mut content: impl FnMut(&[u8])) -> Quoted {
        let mut has_stray_quote = false;
        while let Some(len) = memchr::memchr(QUOTE, &text[from..]) {
            let at = from + len;
            let next = text.get(at + 1).copied();
            if next == Some(QUOTE) {
                content(&text[from..=at]);
                from = at + 2;
                continue;
            }
            content(&text[from..at]);
            let ends_cell = next.is_none_or(|next| [self.separator, b'\n', b'\r'].contains(&next));
            has_stray_quote |= !ends_cell;
            // A stray quote that looks like an opening one is taken for one. So a reading that is
            // wrongly inside quotes, and one that is rightly outside, soon become the same.
            if ends_cell || !self.starts_cell(text, at) {
                return Quoted { close: Some(at), has_stray_quote };
            }
            from = at + 1;
        }
        Quoted { close: None, has_stray_quote }
    }
}

/// Whether `cell` must be in quotes to be read back. Between tabs, a quote within a cell is left as
/// it is, since most programs that read such lines know no quoting.
#[inline]
pub fn needs_quotes(cell: &[u8], separator: u8) -> bool {
    memchr::memchr3(separator, b'\n', b'\r', cell).is_some()
        || if separator == b'\t' { cell.first() == Some(&QUOTE) } else { cell.contains(&QUOTE) }
}

pub fn put_cell(cell: &[u8], in_quotes: bool, out: &mut Vec<u8>) {
    if !in_quotes {
        return out.extend_from_slice(cell);
    }
    out.push(QUOTE);
    for piece in cell.split_inclusive(|&byte| byte == QUOTE) {
        out.extend_from_slice(piece);
        out.extend(piece.last().filter(|&&last| last == QUOTE));
    }
    out.push(QUOTE);
}
