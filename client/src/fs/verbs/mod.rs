//! The verbs, and their help.

mod attributes;
mod copy;
mod inspect;
mod list;
mod read;
mod sizes;
mod target;
mod tree;

use std::ops::RangeInclusive;

use anyhow::{Context, Result};

use super::call::{Call, Misuse, Verb};
use super::shell::Shell;

const MANY: usize = usize::MAX;

const PUT: &str = "[-f] [-p] [-l] [-d] [-t N] [-q N] LOCAL... [TARGET]";
const GET: &str = "[-f] [-p] [-crc] [-ignoreCrc] [-t N] [-q N] PATH... [LOCAL]";

#[rustfmt::skip]
const VERBS: &[Verb] = &[
    verb("appendToFile", "[-n] LOCAL... TARGET", 2..=MANY, copy::append,
        "Appends local files, or stdin for -, to a file, which is created if need be."),
    verb("cat", "[-ignoreCrc] PATH...", 1..=MANY, read::cat, "Prints files as they are."),
    verb("chgrp", "[-R] GROUP PATH...", 2..=MANY, attributes::chgrp, "Sets the group."),
    verb("chmod", "[-R] MODE PATH...", 2..=MANY, attributes::chmod,
        "Sets permissions, given as in 644 or u+x,go=rX."),
    verb("chown", "[-R] [USER][:GROUP] PATH...", 2..=MANY, attributes::chown, "Sets the owner."),
    verb("copyFromLocal", PUT, 1..=MANY, copy::put, "The same as -put."),
    verb("copyToLocal", GET, 1..=MANY, copy::get, "The same as -get."),
    verb("count", "[-q] [-h] [-v] [-x] PATH...", 1..=MANY, sizes::count,
        "Counts directories, files and bytes. -q adds quota columns, -h rounds, -v adds a header."),
    verb("cp", "[-f] [-p] [-d] [-t N] [-q N] PATH... TARGET", 2..=MANY, copy::cp,
        "Copies files and directories. -f overwrites; -p keeps times, permissions and owners."),
    verb("df", "[-h] [PATH...]", 0..=MANY, sizes::df, "Shows free space. -h rounds."),
    verb("du", "[-s] [-h] [-v] [-x] [PATH...]", 0..=MANY, sizes::du,
        "Shows the size of each entry. -s sums them, -h rounds, -v adds a header."),
    verb("dus", "[-h] [PATH...]", 0..=MANY, |shell, call| sizes::du(shell, &call.with("-s")),
        "The same as -du -s."),
    verb("expunge", "[-immediate]", 0..=0, |_, _| Ok(()), "Does nothing: there is no trash."),
    verb("find", "[PATH...] EXPRESSION...", 0..=MANY, list::find,
        "Prints the paths in a tree that pass every -name GLOB and -iname GLOB. Also takes -print0."),
    verb("get", GET, 1..=MANY, copy::get, "Copies to the local file system, as -cp does."),
    verb("getmerge", "[-nl] [-skip-empty-file] PATH... LOCAL", 2..=MANY, copy::getmerge,
        "Joins files, and those in directories, into one local file. -nl ends each with a newline."),
    verb("head", "FILE", 1..=1, read::head, "Prints a file's first kilobyte."),
    verb("help", "[VERB...]", 0..=MANY, help, "Explains verbs."),
    verb("ls", "[-C] [-d] [-h] [-q] [-R] [-t] [-S] [-r] [-u] [PATH...]", 0..=MANY, list::ls,
        "Lists directories. -C prints paths only, -d a directory itself, -R whole trees. -h rounds; \
         -q hides control characters. -t sorts by time, -S by size, -r in reverse. -u uses access \
         times."),
    verb("lsr", "[-d] [-h] [PATH...]", 0..=MANY, |shell, call| list::ls(shell, &call.with("-R")),
        "The same as -ls -R."),
    verb("mkdir", "[-p] DIR...", 1..=MANY, tree::mkdir,
        "Creates directories. -p creates parents too, and accepts a directory that exists."),
    verb("moveFromLocal", "[-f] [-p] [-l] [-d] LOCAL... [TARGET]", 1..=MANY, copy::move_from_local,
        "As -put, and then removes each source that was copied whole."),
    verb("mv", "PATH... TARGET", 2..=MANY, tree::mv, "Renames within one file system."),
    verb("put", PUT, 1..=MANY, copy::put, "Copies local files, or stdin for -, as -cp does."),
    verb("rm", "[-f] [-r] [-R] [-skipTrash] [-safely] PATH...", 1..=MANY, tree::rm,
        "Removes files for good. -r removes directories too; -f accepts a missing path."),
    verb("rmdir", "[--ignore-fail-on-non-empty] DIR...", 1..=MANY, tree::rmdir,
        "Removes empty directories."),
    verb("rmr", "[-f] [-skipTrash] PATH...", 1..=MANY,
        |shell, call| tree::rm(shell, &call.with("-r")), "The same as -rm -r."),
    verb("setrep", "[-R] [-w] COPIES PATH...", 2..=MANY, attributes::setrep,
        "Sets the number of copies, where a file system keeps several."),
    verb("stat", "[FORMAT] PATH...", 1..=MANY, inspect::stat,
        "Prints %n name, %b bytes, %F type, %a %A permissions, %u %g owners, %y %Y modification \
         time, %x %X access time, %r copies, %o block size. FORMAT is %y by default."),
    verb("tail", "[-f] [-s MILLISECONDS] FILE", 1..=1, read::tail,
        "Prints a file's last kilobyte. -f goes on as it grows."),
    verb("test", "[-e] [-d] [-f] [-s] [-z] [-r] [-w] PATH", 1..=1, inspect::test,
        "Exits 0 if PATH exists, is a directory, is a file, has bytes, has none, can be read, or \
         can be written. Takes one flag."),
    verb("text", "[-ignoreCrc] PATH...", 1..=MANY, read::text,
        "Prints plain files, compressed files and SequenceFiles as text."),
    verb("touch", "[-a] [-m] [-c] [-t yyyyMMdd:HHmmss] PATH...", 1..=MANY, attributes::touch,
        "Sets the access (-a) and modification (-m) times. Creates a missing file, unless -c."),
    verb("touchz", "PATH...", 1..=MANY, attributes::touchz, "Creates empty files."),
    verb("truncate", "[-w] LENGTH PATH...", 2..=MANY, attributes::truncate, "Shortens files."),
    verb("usage", "[VERB...]", 0..=MANY, help, "The same as -help."),
];

const fn verb(
    name: &'static str,
    usage: &'static str,
    operands: RangeInclusive<usize>,
    run: fn(&mut Shell, &Call) -> Result<()>,
    summary: &'static str,
) -> Verb {
    Verb { name, usage, summary, operands, run }
}

pub fn named(name: &str) -> Option<&'static Verb> {
    VERBS.iter().find(|verb| verb.name == name)
}

pub fn overview() -> String {
    let lines: String = VERBS.iter().map(|it| format!("  -{} {}\n", it.name, it.usage)).collect();
    format!("Usage: millrun fs [-fs URI] VERB\n\n{lines}\n`-help VERB` explains one.")
}

fn help(shell: &mut Shell, call: &Call) -> Result<()> {
    if call.operands.is_empty() {
        return shell.print(overview());
    }
    for name in call.operands {
        let verb = name.to_str().and_then(named).context(Misuse(format!("No verb {name:?}")))?;
        shell.print(format_args!("-{} {}\n  {}", verb.name, verb.usage, verb.summary))?;
    }
    Ok(())
}
