//! A pipeline of two jobs: one counts a regular expression's matches, and one orders them by count.

use std::cmp::Reverse;

use millrun::{Emitter, Job, Ready, Records, TextLines};
use regex::bytes::Regex;

const COUNTS: Records<(u64, &[u8])> = Records::new("counts");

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
            out.record(COUNTS, (counts.sum(), text));
            Ok(())
        });
    let sort = Job::new("grep-sort")
        .read(COUNTS)
        .map(|(count, text), out: &mut Emitter<(Reverse<u64>, &[u8]), ()>| {
            out.emit((Reverse(count), text), ());
            Ok(())
        })
        .total_order()
        .reduce(|(Reverse(count), text), _, out| {
            out.emit(count, text);
            Ok(())
        });
    search.then(sort)
}
