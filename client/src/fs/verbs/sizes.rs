//! Verbs that add up sizes.

use std::fmt::Write;

use anyhow::Result;

use crate::fs::call::Call;
use crate::fs::format;
use crate::fs::place::Entry;
use crate::fs::shell::Shell;

#[derive(Default)]
struct Totals {
    dirs: u64,
    files: u64,
    bytes: u64,
    /// With every copy.
    stored_bytes: u64,
}

fn total(shell: &mut Shell, top: &Entry) -> Result<Totals> {
    let mut totals = Totals::default();
    shell.walk(top, &mut |_, Entry { status, .. }| {
        if status.is_dir {
            totals.dirs += 1;
        } else {
            totals.files += 1;
            totals.bytes += status.len;
            totals.stored_bytes += status.len * u64::from(status.replication);
        }
        Ok(true)
    })?;
    Ok(totals)
}

pub fn du(shell: &mut Shell, call: &Call) -> Result<()> {
    let mut rows = Vec::new();
    shell.each_match(&call.paths_or_home(), |shell, top| {
        let entries =
            if top.status.is_dir && !call.has("-s") { top.children()? } else { vec![top] };
        shell.each(entries, |shell, entry| {
            let Totals { bytes, stored_bytes, .. } = total(shell, &entry)?;
            let sizes = [bytes, stored_bytes].map(|it| format::size(it, call.has("-h")));
            rows.push((sizes, Some(entry.place)));
            Ok(())
        })
    })?;
    if call.has("-v") && !rows.is_empty() {
        rows.insert(0, (["SIZE", "DISK_SPACE_CONSUMED_WITH_ALL_REPLICAS"].map(Into::into), None));
    }
    let [a, b] = format::widths(rows.iter().map(|(sizes, _)| sizes));
    rows.iter().try_for_each(|([size, stored], place)| {
        let start = format!("{size:<a$}  {stored:<b$}  ");
        match place {
            Some(place) => shell.print_about(start, place),
            None => shell.print(start + "FULL_PATH_NAME"),
        }
    })
}

pub fn count(shell: &mut Shell, call: &Call) -> Result<()> {
    let line = |[a, b, c, d]: [&str; 4], [dirs, files, bytes]: [String; 3]| {
        let quotas = format!("{a:>12} {b:>15} {c:>15} {d:>15} ");
        format!("{}{dirs:>12} {files:>12} {bytes:>18} ", if call.has("-q") { &quotas } else { "" })
    };
    if call.has("-v") {
        let quotas = ["QUOTA", "REM_QUOTA", "SPACE_QUOTA", "REM_SPACE_QUOTA"];
        let counts = ["DIR_COUNT", "FILE_COUNT", "CONTENT_SIZE"].map(Into::into);
        shell.print(line(quotas, counts) + "PATHNAME")?;
    }
    shell.each_match(call.operands, |shell, top| {
        let Totals { dirs, files, bytes, .. } = total(shell, &top)?;
        let counts = [dirs, files, bytes].map(|it| format::size(it, call.has("-h")));
        shell.print_about(line(["none", "inf", "none", "inf"], counts), &top.place)
    })
}

pub fn df(shell: &mut Shell, call: &Call) -> Result<()> {
    let mut rows = vec![["Filesystem", "Size", "Used", "Available", "Use%"].map(String::from)];
    shell.each_match(&call.paths_or_home(), |_, Entry { place, .. }| {
        let space = place.ask(|system, path| system.space(path))?;
        let used = space.total.saturating_sub(space.available);
        let size = |bytes| format::size(bytes, call.has("-h"));
        let share = format!("{:.0}%", 100.0 * used as f64 / space.total.max(1) as f64);
        rows.push([space.uri, size(space.total), size(used), size(space.available), share]);
        Ok(())
    })?;
    let widths = format::widths(rows.iter());
    rows.iter().try_for_each(|row| {
        let mut line = format!("{:<1$}", row[0], widths[0]);
        for (cell, width) in row.iter().zip(widths).skip(1) {
            write!(line, "  {cell:>width$}")?;
        }
        shell.print(line)
    })
}
