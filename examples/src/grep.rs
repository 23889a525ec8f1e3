//! A chain of two jobs: one counts a regular expression's matches, and one orders them by count.

use millrun::{Context, Emitter, Job, Ready, Result, TextLines};
use regex::bytes::Regex;

pub fn job(regex: Regex, group: usize) -> Ready {
    let search = Job::new("grep-search")
        .read(TextLines)
        .map(move |line, out: &mut Emitter<&[u8], u64>| {
            if group == 0 {
                regex.find_iter(line).for_each(|found| out.emit(found.as_bytes(), 1));
            } else {
                let groups = regex.captures_iter(line).filter_map(|groups| groups.get(group));
                groups.for_each(|found| out.emit(found.as_bytes(), 1));
            }
            Ok(())
        })
        .fold(|total, count| *total += count)
        .reduce(|text, counts, out| {
            // The last tab keeps a match's final CR from being read as part of the line's end.
            out.line((counts.sum::<u64>(), text, ""));
            Ok(())
        });
    let sort = Job::new("grep-sort").read(TextLines).map(by_falling_count).total_order();
    search.then(sort.reduce(|(negated_count, text), _, out| {
        out.emit(-negated_count, text);
        Ok(())
    }))
}

fn by_falling_count(line: &[u8], out: &mut Emitter<(i64, &[u8]), ()>) -> Result<()> {
    let tab = millrun::positions(b'\t', line).next().context("a line has no count")?;
    let count: i64 = str::from_utf8(&line[..tab])?.parse()?;
    out.emit((-count, &line[tab + 1..line.len() - 1]), ());
    Ok(())
}
