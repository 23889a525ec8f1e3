//! Serde types in and out: CSV becomes Parquet in a folder for each day, which is then sorted.

use millrun::tables::{Columns, Csv, Parquet};
use millrun::{Emitter, Job, OutputFormat, Ready};
use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
struct Trip {
    id: u32,
    day: String,
    note: String,
}

#[derive(Deserialize, Serialize)]
struct Stored {
    id: u32,
    words: Vec<String>,
}

pub fn job() -> Ready {
    let store = Job::new("store").read(Csv::new().of::<Trip>()).map_only(|trip, out| {
        let words = trip.note.split('\n').map(Into::into).collect();
        out.by_key("day", trip.day).row(&Stored { id: trip.id, words });
        Ok(())
    });
    let sort = Job::new("sort")
        .read(Parquet::new().of::<Stored>())
        .map(|trip, out: &mut Emitter<u32, usize>| {
            out.emit(trip.id, trip.words.len());
            Ok(())
        })
        .total_order()
        .reduce(|id, lines, out| {
            out.row(&(id, lines.sum::<usize>()));
            Ok(())
        });
    let store = store.write(OutputFormat::Parquet).columns(Columns::of::<Stored>());
    store.then(sort.write(OutputFormat::JsonLines))
}
