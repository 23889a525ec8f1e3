//! Jobs for the end-to-end tests, in a program of their own as a user's are.
//!
//! usage: test-jobs JOB INPUT... OUTPUT

mod faulty;
mod gate;
mod library;
mod located;
mod pages;
mod sales;
mod trips;

use std::process::ExitCode;

use millrun::{Emitter, Job, Output, Ready, Result, Rows, TextLines, Values};

fn main() -> ExitCode {
    let args = millrun::args();
    let [_, name, inputs @ .., output] = &args[..] else { panic!("too few arguments") };
    let job = match name.to_str().unwrap_or_default() {
        "index" => index(),
        "unread-input" => Job::new("unread")
            .read(TextLines)
            .from(["in"])
            .map_only(|_, _| Ok(()))
            .inputs(["extra"]),
        "shares" => faulty::shares(),
        "copy-then-shares" => faulty::copy().then(faulty::shares()),
        "halve" => faulty::halve_until_one(),
        "scatter" => scatter(),
        "one-key" => one_key(inputs[0].to_string_lossy().parse().expect("a number of megabytes")),
        "sevens" => sevens(),
        "located" => located::job(),
        "page-lengths" => pages::lengths(),
        "best-sales" => sales::best_by_shop(),
        "mean-sales" => sales::mean_by_item(),
        "trips" => trips::job(),
        other => library::job(other).unwrap_or_else(|| panic!("no job is named {name:?}")),
    };
    job.inputs(inputs).output(output).run()
}

/// Lists the documents that have each word. The output shows the order in which values arrive.
fn index() -> Ready {
    fn map((): &mut (), line: &[u8], out: &mut Emitter<&[u8], &[u8]>) -> Result<()> {
        let mut words = millrun::words(line);
        let document = words.next().unwrap_or_default();
        words.for_each(|word| out.emit(word, document));
        Ok(())
    }
    fn reduce((): &mut (), word: &[u8], mut found: Values<&[u8]>, out: &mut Output) -> Result<()> {
        let mut list = Vec::new();
        while let Some(document) = found.next() {
            list.push(b' ');
            list.extend(document);
        }
        out.emit(word, list);
        Ok(())
    }
    Job::new("index").read(TextLines).map_with(gate::pass, map, |(), _| Ok(())).reduce_with(
        gate::pass,
        reduce,
        |(), _| Ok(()),
    )
}

/// Of 200 maps, every seventh writes a line. Each needs a clean directory, and some leave litter.
fn sevens() -> Ready {
    Job::new("sevens").read(Rows { count: 200, maps: 200 }).map_only(|row, out| {
        assert!(!std::fs::exists("litter")?, "an earlier task's file is still here");
        if row % 5 == 0 {
            std::fs::write("litter", "")?;
        }
        if row % 7 == 0 {
            out.line(row);
        }
        Ok(())
    })
}

/// Copies lines, but each attempt at a map sends them to other reduces.
fn scatter() -> Ready {
    Job::new("scatter")
        .read(TextLines)
        .map_with(
            |task| gate::pass(task).map(|()| task.attempt().number),
            |key, line, out: &mut Emitter<u32, &[u8]>| {
                *key += 1;
                out.emit(*key, line);
                Ok(())
            },
            |_, _| Ok(()),
        )
        .partition(|key, reduces| key % reduces)
        .reduce_with(
            gate::pass,
            |(), _, mut lines, out| {
                while let Some(line) = lines.next() {
                    out.line(line);
                }
                Ok(())
            },
            |(), _| Ok(()),
        )
}

/// Gives one key `megabytes` of values, and adds up their lengths.
fn one_key(megabytes: u64) -> Ready {
    Job::new("one-key")
        .read(Rows { count: megabytes * 1_000, maps: 2 })
        .map(|_, out: &mut Emitter<&str, &[u8]>| {
            out.emit("all", &[7; 1_000]);
            Ok(())
        })
        .reduce(|key, mut values, out| {
            let bytes: usize = std::iter::from_fn(|| values.next().map(<[u8]>::len)).sum();
            out.emit(key, bytes);
            Ok(())
        })
}
