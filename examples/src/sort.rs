//! Sorts lines. The shuffle does all the work.

use millrun::{Emitter, Job, Ready, TextLines};

pub fn job() -> Ready {
    Job::new("sort")
        .read(TextLines)
        .map(|line, out: &mut Emitter<&[u8], ()>| {
            out.emit(line, ());
            Ok(())
        })
        .total_order()
        .reduce(|line, copies, out| {
            copies.for_each(|()| out.line(line));
            Ok(())
        })
}
