//! Parquet against itself. `scripts/interop tables` checks it against DuckDB and Arrow.

use proptest::prelude::*;
use serde::Deserialize;

use super::output::{Page, pages};
use super::*;
use crate::model::counters::BYTES_READ;
use crate::testing::seeded;

fn written(pages: &[Page]) -> Desk {
    let columns = Columns::of::<Page>().to_string();
    let named = [(OUTPUT_FORMAT, "parquet"), (OUTPUT_COLUMNS, &columns), (QUARANTINE, "true")];
    Desk::written(&named, |out| pages.iter().for_each(|page| out.row(page))).unwrap()
}

fn long_pages() -> Desk {
    let page = |hits| Page {
        url: format!("{:x}", xxhash_rust::xxh3::xxh3_128(&[hits as u8])).repeat(9),
        hits,
        ..Page::default()
    };
    written(&Vec::from_iter((0..260).map(page)))
}

proptest! {
    #![proptest_config(seeded(20))]

    #[test]
    fn nested_rows_come_back_however_the_file_is_cut(pages in pages()) {
        let desk = written(&pages);
        for step in [97, 1_000, usize::MAX] {
            prop_assert_eq!(&desk.read(&Parquet::new().of::<Page>(), step, |it| it).unwrap(), &pages);
        }
    }
}

#[test]
fn only_a_structs_columns_are_read_and_a_row_that_does_not_fit_is_set_aside() {
    #[derive(Deserialize)]
    struct Hits {
        hits: u8,
    }
    let desk = long_pages();
    assert!(desk.rows::<Hits>(Parquet::new()).unwrap().iter().map(|it| it.hits).eq(0..=255));
    let read = desk.task.progress().counters.get(BYTES_READ) as u64;
    assert!(read < desk.file.metadata().unwrap().len() / 5, "{read} bytes were read");
    let first = &desk.quarantined()[0];
    assert_eq!((&first["row"], &first["record"]), (&257.into(), &r#"{"hits":256}"#.into()));
    assert_says(
        desk.rows::<Value>(Parquet::new().columns(["hats"])),
        &["no column \"hats\"", "\"hits\""],
    );
}

#[test]
fn damage_is_corrupt_input() {
    let desk = long_pages();
    let sound = std::fs::read(&desk.file).unwrap();
    let mut spoilt = sound.clone();
    spoilt[4..40].fill(0xff);
    for bytes in [&sound[..sound.len() - 1], b"a,b\n1,2\n", b"", &spoilt] {
        assert_says(Desk::with(bytes, &[]).rows::<Value>(Parquet::new()), &["table", SKIP_CORRUPT]);
        assert_eq!(
            Desk::with(bytes, &[(SKIP_CORRUPT, "true")])
                .rows::<Value>(Parquet::new())
                .unwrap()
                .len(),
            0
        );
    }
}

#[test]
fn a_cell_is_stored_exactly_or_refused() {
    let stored = |kind: &str, cell: &str| {
        let named = [(OUTPUT_FORMAT, "parquet"), (OUTPUT_COLUMNS, &format!("a:{kind}"))];
        let desk = Desk::written(&named, |out| out.line(cell))?;
        let format = TableLines::of_parquet(desk.task.settings())?;
        Ok(desk
            .read(&format, usize::MAX, |line| String::from_utf8_lossy(line).into_owned())?
            .concat())
    };
    for (kind, cell, json) in [
        ("int32", "-12.0", "-12"),
        ("int64", "", "null"),
        ("uint64", "18446744073709551615", "18446744073709551615"),
        ("double", "-inf", "\"-Infinity\""),
        ("float", "0.1", "0.1"),
        ("float", "16777216", "16777216.0"),
        ("float", "0.10000000149011612", "0.1"),
        ("double", "0.10000000000000001", "0.1"),
        ("double", "9007199254740992", "9007199254740992.0"),
        ("double", "-0.000", "-0.0"),
        ("double", "5e-324", "5e-324"),
        ("bool", "TRUE", "true"),
        ("decimal(5,2)", "-.5", "-0.50"),
        ("decimal(38,1)", "-1234567890123456789012345.6", "-1234567890123456789012345.6"),
        ("date", "9999-12-31", "\"9999-12-31\""),
        ("datetime", "1969-12-31 23:59:59.5", "\"1969-12-31T23:59:59.5\""),
        ("timestamp", "2027-01-01T01:00:00+02:00", "\"2026-12-31T23:00:00Z\""),
        ("binary", "00FF", "\"00ff\""),
        ("list<int32>", "[1, null]", "[1,null]"),
    ] {
        assert_eq!(stored(kind, cell).unwrap(), format!("{{\"a\":{json}}}"));
    }
    for (kind, cell) in [
        ("int32", "2147483648"),
        ("int64", "1.5"),
        ("uint64", "-1"),
        ("float", "1e39"),
        ("float", "1e-50"),
        ("float", "16777217"),
        ("float", "1234567.89"),
        ("double", "9007199254740993"),
        ("double", "9.007199254740993e15"),
        ("decimal(5,2)", "0.125"),
        ("decimal(5,2)", "1000"),
        ("date", "01/02/2027"),
        ("date", "2027-01-01T12:00"),
        ("datetime", "2027-01-01T12:00+02:00"),
        ("timestamp", "2027-01-01T12:00"),
        ("timestamp", "2027-01-01T12:00:00.000000001Z"),
    ] {
        assert_says::<String>(stored(kind, cell), &["column \"a\"", cell, kind]);
    }
    assert_says(Desk::written(&[(OUTPUT_FORMAT, "parquet")], |_| {}), &[OUTPUT_COLUMNS]);
}

#[test]
fn a_blank_line_among_objects_is_no_row() {
    let named = [(OUTPUT_FORMAT, "parquet"), (OUTPUT_COLUMNS, "a:int32,b")];
    let lines = ["", r#"{"a":1,"b":"x"}"#, ""];
    let desk = Desk::written(&named, |out| lines.iter().for_each(|it| out.line(it))).unwrap();
    let rows = desk.rows::<Value>(Parquet::new()).unwrap();
    assert_eq!(rows, [serde_json::json!({"a": 1, "b": "x"})]);
}
