//! Removes exact duplicates from JSON Lines. Documents meet by a hash of their text, and are then
//! compared, so that a collision loses nothing.

use millrun::tables::JsonLines;
use millrun::{Counter, Emitter, Job, Output, Ready, Result, Task, Values};
use xxhash_rust::xxh3::xxh3_64;

pub fn job(field: String) -> Ready {
    let documents = JsonLines::new().fields([field]);
    Job::new("dedup")
        .read(documents.clone())
        .map(|document, out: &mut Emitter<u64, &[u8]>| {
            out.emit(xxh3_64(document.text(0)?.as_bytes()), document.line().as_bytes());
            Ok(())
        })
        .reduce_with(move |task| Ok(Firsts::new(&documents, task)), Firsts::keep, |_, _| Ok(()))
}

/// Writes the first document with each text.
struct Firsts {
    documents: JsonLines,
    removed: Counter,
    first: Vec<u8>,
}

impl Firsts {
    fn new(documents: &JsonLines, task: &Task) -> Self {
        let removed = task.counter("Dedup", "Exact duplicates removed");
        Self { documents: documents.clone(), removed, first: Vec::new() }
    }

    /// `lines` have one hash, and nearly always one text.
    fn keep(&mut self, _hash: u64, mut lines: Values<&[u8]>, out: &mut Output) -> Result<()> {
        let text_of =
            |line: &[u8]| self.documents.with_row(line, |it| Ok(it.text(0)?.into_owned()));
        lines.next().unwrap_or_default().clone_into(&mut self.first);
        out.line(&self.first);
        let mut texts = Vec::new();
        while let Some(line) = lines.next() {
            // Most documents have no duplicate, and are never parsed again.
            if texts.is_empty() {
                texts.push(text_of(&self.first)?);
            }
            let text = text_of(line)?;
            if texts.contains(&text) {
                self.removed.add(1);
            } else {
                out.line(line);
                texts.push(text);
            }
        }
        Ok(())
    }
}
