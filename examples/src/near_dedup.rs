//! Removes near-duplicates from JSON Lines, in two stages. The first brings documents together that
//! share a band of their MinHash signatures, and marks each that is like an earlier one. The second
//! reads the documents again, and leaves the marked ones out.

use clap::Args;
use millrun::tables::JsonLines;
use millrun::{Emitter, Input, Job, Ready, Records, Values};
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128};

use crate::minhash::{HASHES, Sketcher, band_len, similarity};

/// A document is compared with this many of those that share a band with it, so that boilerplate
/// which millions share does not take quadratic time.
const MAX_COMPARED: usize = 1_000;

/// A hash of a document's text.
type Id = u128;

const MARKED: Records<Id> = Records::new("marked");

#[derive(Args, Clone)]
pub struct Options {
    /// The field that holds the text
    #[arg(long, default_value = "text")]
    field: String,
    /// The share of their runs of words, in percent, from which two texts count as alike
    #[arg(long, default_value = "80", value_parser = clap::value_parser!(u8).range(30..=100))]
    percent: u8,
    /// The number of words in a run
    #[arg(long, default_value = "5", value_parser = clap::value_parser!(u8).range(1..))]
    words: u8,
}

pub fn job(options: Options) -> Ready {
    Job::pipeline(move |pipeline| {
        let (documents, inputs) = (JsonLines::new().fields([&options.field]), pipeline.inputs());
        let marks = pipeline.add(mark(documents.clone(), &options).inputs(inputs.clone()));
        Ok(keep_unmarked(documents, marks.into()).inputs(inputs))
    })
}

fn mark(documents: JsonLines, options: &Options) -> Ready {
    let (threshold, words) = (f64::from(options.percent) / 100.0, options.words.into());
    let band_len = band_len(threshold);
    Job::new("near-dedup: mark")
        .read(documents)
        .map_with(
            move |_| Ok(Sketcher::new(words)),
            move |sketcher, document, out: &mut Emitter<u64, (Id, &[u8])>| {
                let text = document.text(0)?;
                let Some(signature) = sketcher.signature(&text) else { return Ok(()) };
                // A byte of each hash is enough to compare by, and is a quarter of the shuffle.
                let (id, sketch) = (xxh3_128(text.as_bytes()), signature.map(|hash| hash[0]));
                for (band, number) in signature.chunks_exact(band_len).zip(0..) {
                    out.emit(xxh3_64_with_seed(band.as_flattened(), number), (id, &sketch));
                }
                Ok(())
            },
            |_, _| Ok(()),
        )
        .reduce_with(
            |_| Ok(Vec::<(Id, [u8; HASHES])>::new()),
            move |earlier, _, mut documents: Values<(Id, &[u8])>, out| {
                earlier.clear();
                while let Some((id, sketch)) = documents.next() {
                    // A copy has its original's id, so it is compared only with what preceded that.
                    match earlier
                        .iter()
                        .find(|it| it.0 == id || similarity(&it.1, sketch) >= threshold)
                    {
                        Some((original, _)) if *original == id => continue,
                        Some(_) => out.record(MARKED, id),
                        None => {}
                    }
                    if earlier.len() < MAX_COMPARED {
                        earlier.push((id, sketch.try_into()?));
                    }
                }
                Ok(())
            },
            |_, _| Ok(()),
        )
}

/// A key's values come in input order, so a mark, which is an empty line, comes before its documents.
fn keep_unmarked(documents: JsonLines, marks: Input) -> Ready {
    Job::new("near-dedup: keep")
        .read(MARKED)
        .from([marks])
        .map(|id, out: &mut Emitter<Id, &[u8]>| {
            out.emit(id, b"");
            Ok(())
        })
        .read(documents)
        .map(|document, out| {
            out.emit(xxh3_128(document.text(0)?.as_bytes()), document.line().as_bytes());
            Ok(())
        })
        .reduce_with(
            |task| Ok(task.counter("Dedup", "Duplicates and near-duplicates removed")),
            |removed, _, mut lines: Values<&[u8]>, out| {
                lines.next().into_iter().filter(|it| !it.is_empty()).for_each(|it| out.line(it));
                while let Some(line) = lines.next() {
                    removed.add((!line.is_empty()).into());
                }
                Ok(())
            },
            |_, _| Ok(()),
        )
}
