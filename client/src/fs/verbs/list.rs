//! Verbs that print the names in a tree.

use std::cmp::Reverse;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use globset::GlobBuilder;

use crate::fs::call::{Call, Misuse};
use crate::fs::place::Entry;
use crate::fs::shell::Shell;
use crate::fs::{format, mode};

pub fn ls(shell: &mut Shell, call: &Call) -> Result<()> {
    let mut listing = Listing { call, widths: [3, 0, 0, 10] };
    shell.each_match(&call.paths_or_home(), |shell, entry| {
        if !entry.status.is_dir || call.has("-d") {
            return listing.print(shell, vec![entry]);
        }
        let children = entry.children()?;
        if !children.is_empty() && !call.has("-R") && !call.has("-C") {
            shell.print(format_args!("Found {} items", children.len()))?;
        }
        listing.print(shell, children)
    })
}

struct Listing<'a> {
    call: &'a Call<'a>,
    /// Of the [`Self::columns`]. They only grow, so that no line has to be held back.
    widths: [usize; 4],
}

impl Listing<'_> {
    fn print(&mut self, shell: &mut Shell, mut entries: Vec<Entry>) -> Result<()> {
        let call = self.call;
        if call.has("-t") {
            entries.sort_by_key(|entry| Reverse(self.time(entry)));
        } else if call.has("-S") {
            entries.sort_by_key(|entry| Reverse(entry.status.len));
        }
        if call.has("-r") {
            entries.reverse();
        }
        let rows: Vec<_> = entries.iter().map(|entry| self.columns(entry)).collect();
        let needed = format::widths(rows.iter());
        self.widths = std::array::from_fn(|at| self.widths[at].max(needed[at]));

        shell.each(entries.iter().zip(rows), |shell, (entry, row)| {
            let details = if call.has("-C") { String::new() } else { self.details(entry, row) };
            if call.has("-q") {
                let path = entry.place.shown().to_string_lossy().replace(char::is_control, "?");
                shell.print(details + &path)?;
            } else {
                shell.print_about(details, &entry.place)?;
            }
            if entry.status.is_dir && call.has("-R") && !call.has("-d") {
                self.print(shell, entry.children()?)?;
            }
            Ok(())
        })
    }

    fn columns(&self, Entry { status, .. }: &Entry) -> [String; 4] {
        let copies = if status.is_dir { "-".into() } else { status.replication.to_string() };
        let size = format::size(status.len, self.call.has("-h"));
        [copies, status.owner.clone(), status.group.clone(), size]
    }

    fn details(&self, entry: &Entry, [copies, owner, group, size]: [String; 4]) -> String {
        let kind = if entry.status.is_dir { 'd' } else { '-' };
        let (mode, time) = (mode::symbols(entry.status.mode), format::local_time(self.time(entry)));
        let [a, b, c, d] = self.widths;
        format!("{kind}{mode} {copies:>a$} {owner:<b$} {group:<c$} {size:>d$} {time} ")
    }

    fn time(&self, Entry { status, .. }: &Entry) -> SystemTime {
        if self.call.has("-u") { status.accessed } else { status.modified }
    }
}

pub fn find(shell: &mut Shell, call: &Call) -> Result<()> {
    let is_path = |arg: &&OsString| !arg.as_bytes().starts_with(b"-");
    let (paths, expression) =
        call.operands.split_at(call.operands.iter().take_while(is_path).count());
    let (mut matchers, mut line_end) = (Vec::new(), b"\n");
    let mut words = expression.iter().map(|word| word.to_string_lossy());
    while let Some(word) = words.next() {
        match &*word {
            "-name" | "-iname" => {
                let glob = words.next().context(Misuse(format!("{word} needs a pattern")))?;
                let glob = GlobBuilder::new(&glob).case_insensitive(word == "-iname").build()?;
                matchers.push(glob.compile_matcher());
            }
            "-print0" => line_end = b"\0",
            "-print" | "-a" | "-and" => {}
            _ => bail!("Unexpected argument: {word}"),
        }
    }
    let home = [OsString::from(".")];
    shell.each_match(if paths.is_empty() { &home } else { paths }, |shell, top| {
        shell.walk(&top, &mut |shell, Entry { place, .. }| {
            if matchers.iter().all(|matcher| matcher.is_match(place.name())) {
                shell.write(&[place.shown().as_bytes(), line_end].concat())?;
            }
            Ok(true)
        })
    })
}
