//! Counts words.

use millrun::{Emitter, Job, Output, Ready, Result, TextLines, Values};

pub fn job() -> Ready {
    Job::new("wordcount")
        .read(TextLines)
        .map(tokenize)
        .fold(|total, count| *total += count)
        .reduce(total)
}

fn tokenize(line: &[u8], out: &mut Emitter<&[u8], u64>) -> Result<()> {
    for word in millrun::words(line) {
        out.emit(word, 1);
    }
    Ok(())
}

fn total(word: &[u8], counts: Values<u64>, out: &mut Output) -> Result<()> {
    out.emit(word, counts.sum::<u64>());
    Ok(())
}
