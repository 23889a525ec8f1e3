//! Jobs on lines of `KEY<TAB>VALUE` that use joins, chained mappers, folders and pipelines.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::time::Duration;

use millrun::{
    Context, Emitter, Job, Output, OutputFormat, Ready, Records, Result, TextLines, ensure,
};

const PAIRS: Records<(&str, &str)> = Records::new("pairs");

pub fn job(name: &str) -> Option<Ready> {
    let left = || Job::new("left").read(TextLines).from(["left"]).map(pairs);
    let joined = || left().join(Job::new("right").read(TextLines).map(pairs));
    Some(match name {
        "inner" => joined().inner(|key, left, right, out| row(key, Some(left), Some(right), out)),
        "left" => joined().left_outer(|key, left, right, out| row(key, Some(left), right, out)),
        "right" => joined().right_outer(|key, left, right, out| row(key, left, Some(right), out)),
        "full" => joined().full_outer(row),
        "broadcast" => Job::new("broadcast")
            .read(TextLines)
            .broadcast(left())
            .map(|(left, line), out: &mut Emitter<&str, (&str, &str)>| {
                let (key, right) = cut(line)?;
                left.get(key).for_each(|left| out.emit(key, (left, right)));
                Ok(())
            })
            .total_order()
            .reduce(|key, mut rows, out| {
                while let Some((left, right)) = rows.next() {
                    out.line((key, left, right));
                }
                Ok(())
            }),
        "ranked" => ranked(),
        "diamond" => diamond(),
        "roles" => Job::pipeline(|pipeline| {
            let [left, right] = &pipeline.inputs()[..] else { panic!("it takes two inputs") };
            let left = Job::new("left").read(TextLines).from([left.clone()]).map(pairs);
            let right = Job::new("right").read(TextLines).from([right.clone()]).map(pairs);
            Ok(left.join(right).full_outer(row))
        }),
        _ => return None,
    })
}

fn cut(line: &[u8]) -> Result<(&str, &str)> {
    str::from_utf8(line)?.split_once('\t').context("no tab")
}

fn pairs(line: &[u8], out: &mut Emitter<&str, &str>) -> Result<()> {
    cut(line).map(|(key, value)| out.emit(key, value))
}

fn row(key: &str, left: Option<&str>, right: Option<&str>, out: &mut Output) -> Result<()> {
    out.line((key, left.unwrap_or_default(), right.unwrap_or_default()));
    Ok(())
}

/// Each key's numbers from the highest, in a folder by the key's length. Other values are set aside.
fn ranked() -> Ready {
    Job::new("ranked")
        .read(TextLines)
        .map(pairs)
        .and_map(|key, value, out: &mut Emitter<(&str, Reverse<i64>), ()>| {
            match value.parse() {
                Ok(number) => out.emit((key, Reverse(number)), ()),
                Err(_) => out.named("odd")?.emit(key, value),
            }
            Ok(())
        })
        .total_order()
        .reduce_sorted(|key, numbers, out| {
            numbers.for_each(|(Reverse(it), ())| out.by_key("length", key.len()).emit(key, it));
            out.named("keys").write(key, 1i64);
            Ok(())
        })
        .write_named("keys", OutputFormat::SequenceFile)
}

fn sandbox(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("MILLRUN_TEST_SANDBOX").unwrap_or_default()).join(name)
}

/// Copies pairs in binary, but only once the stage named `other` has started too.
fn meeting(own: &'static str, other: &'static str) -> Ready {
    Job::new(own).read(TextLines).map_only_with(
        move |_| {
            std::fs::write(sandbox(&format!("{own}.started")), "")?;
            while !sandbox(&format!("{other}.started")).exists() {
                std::thread::sleep(Duration::from_millis(5));
            }
            Ok(())
        },
        |(), line, out| cut(line).map(|pair| out.named("pairs").record(PAIRS, pair)),
        |(), _| Ok(()),
    )
}

/// Two stages that must run together, a broadcast join of them that is kept in `joined` and fails
/// while the file `broken` exists, and a count by key.
fn diamond() -> Ready {
    Job::pipeline(|pipeline| {
        let inputs = pipeline.inputs();
        let left = pipeline.add(meeting("one", "two").inputs(["left"]).reduces(1));
        let right = pipeline.add(meeting("two", "one").inputs(inputs).set("mapred.map.tasks", 1));
        let table = Job::new("table").read(PAIRS).from([left.named("pairs")]).map(
            |(key, value), out: &mut Emitter<&str, &str>| {
                out.emit(key, value);
                Ok(())
            },
        );
        let join = Job::new("join").read(PAIRS).from([right.named("pairs"), right.named("unused")]);
        let join = join.broadcast(table).map_only(|(table, (key, right)), out| {
            ensure!(!sandbox("broken").exists(), "it is broken");
            table.get(key).for_each(|left| out.line((key, left, right)));
            Ok(())
        });
        let joined = pipeline.add(join.output("joined"));
        let count = Job::new("count").read(TextLines).map(pairs).reduce(|key, mut rows, out| {
            out.emit(key, std::iter::from_fn(|| rows.next().map(drop)).count());
            Ok(())
        });
        Ok(count.inputs([joined]))
    })
}
