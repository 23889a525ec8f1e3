//! Jobs to debug.

use millrun::{Emitter, Job, Output, Ready, Records, Result, TextLines, Values};

/// Divides 100 by each key's total. A word for a number fails the map, and a total of 0 the reduce.
pub fn shares() -> Ready {
    Job::new("shares").read(TextLines).map(parse).fold(|total, more| *total += more).reduce(divide)
}

fn parse(line: &[u8], out: &mut Emitter<&str, i64>) -> Result<()> {
    let (key, number) = str::from_utf8(line)?.split_once(' ').expect("a line has two words");
    out.emit(key, number.parse()?);
    Ok(())
}

fn divide(key: &str, totals: Values<i64>, out: &mut Output) -> Result<()> {
    out.emit(key, 100 / totals.sum::<i64>());
    Ok(())
}

pub fn copy() -> Ready {
    Job::new("copy").read(TextLines).map_only(|line, out| {
        out.line(line);
        Ok(())
    })
}

/// Halves the lengths of lines in one stage after another, for as long as one is above 1.
pub fn halve_until_one() -> Ready {
    const LENGTHS: Records<usize> = Records::new("lengths");
    fn put(length: usize, out: &mut Output) -> Result<()> {
        out.task().counter("Lengths", "Long").add((length > 1).into());
        out.record(LENGTHS, length);
        Ok(())
    }
    Job::pipeline(|pipeline| {
        let measure = Job::new("measure").read(TextLines).map_only(|it, out| put(it.len(), out));
        let inputs = pipeline.inputs();
        let mut last = pipeline.add(measure.inputs(inputs));
        while pipeline.counter(&last, "Lengths", "Long") > 0 {
            let halve = Job::new("halve").read(LENGTHS).map_only(|it, out| put(it / 2, out));
            last = pipeline.add(halve.inputs([&last]));
        }
        let print = Job::new("print").read(LENGTHS).map_only(|length, out| {
            out.named("final").line(length);
            Ok(())
        });
        Ok(print.inputs([&last]))
    })
}
