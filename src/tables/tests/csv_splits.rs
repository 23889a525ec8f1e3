//! However a CSV file is cut, and whatever its cells look like, it has the same rows.

use proptest::prelude::*;

use super::*;
use crate::testing::seeded;

fn cells(row: CsvRow) -> Vec<String> {
    (0..row.width()).map(|index| String::from_utf8(row.cell(index).into()).unwrap()).collect()
}

const PLAIN: [(&str, &str); 3] =
    [(CSV_SEPARATOR, ","), (CSV_HEADER, "true"), (CSV_SKIP_LINES, "0")];

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn cells_that_look_like_rows_come_back_as_they_were_written(
        rows in prop::collection::vec(["[a,\"\n\r]{0,6}", "[a,\n]{0,12}"], 0..12),
        ending in prop::sample::select(&["\n", "\r\n", "\r"][..]),
        quotes_all: bool,
    ) {
        let cell = |text: &String| match quotes_all || text.is_empty() || text.contains(['"', ',', '\n', '\r']) {
            true => format!("\"{}\"", text.replace('"', "\"\"")),
            false => text.clone(),
        };
        let lines = rows.iter().map(|[one, other]| format!("{ending}{},{}", cell(one), cell(other)));
        let text = format!("x,y{}", lines.collect::<String>());
        let desk = Desk::with(text, &[&PLAIN[..], &[(CSV_MAX_QUOTED_BYTES, "12")]].concat());
        for step in [1, 2, 5, 11, 1_000] {
            prop_assert_eq!(&desk.read(&Csv::new(), step, cells).unwrap(), &rows);
        }
    }

    #[test]
    fn any_bytes_give_the_same_rows_and_quarantine_or_fail_alike(
        body in "(a|aaa|,|, |\"|\"\"|,\"|\",|\n|\n\"|\"\n|\r\n){0,60}",
        header in prop::sample::select(&["x,y\n", "x, y\n"][..]),
        limit in prop::sample::select(&["6", "20", "1000"][..]),
    ) {
        let named = [&PLAIN[..], &[(QUARANTINE, "true"), (CSV_MAX_QUOTED_BYTES, limit)]].concat();
        let desk = Desk::with(format!("{header}{body}"), &named);
        let read = |step| {
            let rows = desk.read(&Csv::new(), step, cells).map_err(|error| error.to_string());
            let quarantined = desk.quarantined();
            rows.map(|rows| (rows, quarantined))
        };
        let whole = read(1_000);
        for step in [1, 3, 17] {
            prop_assert_eq!(&read(step), &whole);
        }
    }
}

#[test]
fn a_whole_table_inside_one_cell_is_one_cell() {
    let inner = "1,2\n".repeat(20_000);
    let desk = Desk::with(format!("x,y\n0,\"{inner}\"\n3,4\n"), &[]);
    let rows = desk.read(&Csv::new(), 9_000, cells).unwrap();
    assert_eq!(rows, [["0", &inner], ["3", "4"]]);
}

#[test]
fn a_quoted_cell_over_the_limit_fails_the_job_even_under_quarantine() {
    let named = [(CSV_MAX_QUOTED_BYTES, "100"), (QUARANTINE, "true")];
    let desk = Desk::with(format!("x,y\n1,2\n0,\"{}\"\n", "1,2\n".repeat(26)), &named);
    assert_says(desk.read(&Csv::new(), 20, cells), &["table, line 3", CSV_MAX_QUOTED_BYTES]);
}

#[test]
fn a_compressed_file_is_read_whole() {
    let named = [(OUTPUT_FORMAT, "csv"), (OUTPUT_COLUMNS, "n,text"), (COMPRESS_OUTPUT, "true")];
    let rows: Vec<_> = (0..5_000).map(|number| (number, format!("a\n{number}"))).collect();
    let desk = Desk::written(&named, |out| rows.iter().for_each(|row| out.row(row))).unwrap();
    assert!(desk.file.ends_with("part-00000.csv.deflate"));
    assert_eq!(desk.rows::<(u32, String)>(Csv::new()).unwrap(), rows);
}
