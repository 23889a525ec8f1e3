//! Numbers as spreadsheets write them.

use std::borrow::Cow;

use super::layout::Layout;
use crate::model::settings::CSV_DECIMAL_MARK;
use crate::tables::excerpt;

/// `cell` as Rust parses numbers. What is no number at all is left for the parser to refuse.
pub fn plain_number<'a>(cell: &'a [u8], layout: &Layout) -> Result<Cow<'a, [u8]>, String> {
    let cell = cell.trim_ascii();
    let Ok(text) = str::from_utf8(cell) else { return Ok(cell.into()) };
    let ask = |fault| {
        format!(
            "{} {fault}\nhelp: if the file has numbers such as 1.234,5, pass \
             -D {CSV_DECIMAL_MARK}=comma; if such as 1,234.5, pass -D {CSV_DECIMAL_MARK}=point",
            excerpt(cell)
        )
    };
    let Some(mark) = layout.decimal_mark.map(char::from) else {
        // Spreadsheets save with semicolons where the comma is the decimal mark.
        let may_be_thousands = layout.dialect.separator == b';'
            && text.contains('.')
            && without_grouping(text, '.').is_some();
        return match text.contains(',') {
            true => Err(ask("is not a number, unless the job says what its comma means")),
            false if may_be_thousands => Err(ask("could have decimals or thousands")),
            false => Ok(cell.into()),
        };
    };
    let (whole, fraction) = text.split_once(mark).unzip();
    let whole = without_grouping(whole.unwrap_or(text), if mark == ',' { '.' } else { ',' });
    let whole = whole.ok_or_else(|| ask("is not a number with this decimal mark"))?;
    Ok(fraction.into_iter().fold(whole, |whole, it| whole + "." + it).into_bytes().into())
}

/// `None` if the marks in `whole` are not between thousands.
fn without_grouping(whole: &str, mark: char) -> Option<String> {
    let groups: Vec<_> = whole.split([mark, ' ', '\u{a0}', '\u{202f}', '\'']).collect();
    let are_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let first = groups[0].trim_start_matches(['-', '+']);
    let is_grouped = (1..=3).contains(&first.len())
        && are_digits(first)
        && !first.starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3 && are_digits(group));
    (groups.len() == 1 || is_grouped).then(|| groups.concat())
}
