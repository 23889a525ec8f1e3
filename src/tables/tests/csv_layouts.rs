//! One table, as spreadsheets and people save it.

use serde::Deserialize;

use super::*;

#[derive(Debug, Deserialize, PartialEq)]
struct Sale {
    city: String,
    unit_price: f64,
    note: Option<String>,
}

fn sales() -> [Sale; 2] {
    [
        Sale { city: "Oslo".into(), unit_price: 1234.5, note: None },
        Sale { city: "Bern".into(), unit_price: -2.0, note: Some("a, b".into()) },
    ]
}

const CLEAN: &str = "city,unit_price,note\nOslo,1234.5,\nBern,-2,\"a, b\"\n";

fn lines(desk: &Desk) -> Result<Vec<String>> {
    let format = TableLines::of_csv(desk.task.settings())?;
    desk.read(&format, 7, |line| String::from_utf8_lossy(line).into())
}

#[test]
fn each_way_to_save_it_gives_the_same_rows() {
    let expected_lines = lines(&Desk::with(CLEAN, &[])).unwrap();
    assert_eq!(expected_lines[0], r#"{"city":"Oslo","unit_price":"1234.5","note":""}"#);
    for text in [
        CLEAN.into(),
        CLEAN.trim_end().into(),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\r\r\n"),
        CLEAN.replace('\n', ",,\n"),
        format!("\u{feff}{CLEAN}"),
        format!("sep=,\n{CLEAN}"),
        format!("\n \n{CLEAN},,\n,,\n\n"),
        format!("Sales,,\n,,\n{CLEAN}"),
        format!("Sales; all of them\nExported,2027-01-04\n\n{CLEAN}"),
        "city;unit_price;note\nOslo;1234.5;\nBern;-2;a, b\n".into(),
        "city\tunit_price\tnote\nOslo\t1234.5\t\nBern\t-2\ta, b\n".into(),
        "city, unit_price, note\nOslo, 1234.5, \nBern, -2,\"a, b\"\n".into(),
        "city|unit_price|note\nOslo|1234.5|\nBern|-2|a, b\n".into(),
        "city, unit_price, note\nOslo, 1234.5, \nBern, -2, \"a, b\"\n".into(),
        "\u{feff}\"city\",\"unit_price\",\"note\"\n\"Oslo\",\"1234.5\",\"\"\n\"Bern\",\"-2\",\"a, b\""
            .into(),
    ] {
        let desk = Desk::with(&text, &[]);
        assert_eq!(desk.rows::<Sale>(Csv::new()).unwrap(), sales(), "{text:?}");
        assert_eq!(lines(&desk).unwrap(), expected_lines, "{text:?}");
    }
}

#[test]
fn a_struct_finds_its_columns_under_a_title_in_any_order_and_spelling() {
    let text = "Sales,,,\nNOTE,Unit Price ,Id,City\n,1234.5,7,Oslo\n\"a, b\",-2,8,Bern\n";
    assert_eq!(Desk::with(text, &[]).rows::<Sale>(Csv::new()).unwrap(), sales());
}

#[test]
fn what_could_be_read_in_two_ways_is_refused_until_a_setting_decides() {
    for (text, setting, first) in [
        ("Sales,,\na,b,c\n1,2,3\n", (CSV_SKIP_LINES, "1"), r#"{"a":"1","b":"2","c":"3"}"#),
        ("Oslo,1\nBern,2\n", (CSV_HEADER, "false"), r#"{"column1":"Oslo","column2":"1"}"#),
        ("city,2027\nBern,2\n", (CSV_HEADER, "true"), r#"{"city":"Bern","2027":"2"}"#),
        ("a;b, c\nx;1,5\n", (CSV_SEPARATOR, ";"), r#"{"a":"x","b, c":"1,5"}"#),
        ("a\tb\n\"Hi\" she said\t1\n", (CSV_QUOTES, "false"), r#"{"a":"\"Hi\" she said","b":"1"}"#),
    ] {
        assert_says(lines(&Desk::with(text, &[])), &["table", setting.0]);
        assert_eq!(lines(&Desk::with(text, &[setting])).unwrap()[0], first);
    }
}

#[test]
fn only_a_last_row_may_be_one_of_totals() {
    let text = format!("city,n\n{}Total,2000\n,\n\n", "Total,1\n".repeat(2_000));
    let rows =
        |named: &[_]| Desk::with(&text, named).read(&Csv::new(), 5_000, |_| ()).map(|it| it.len());
    assert_says(rows(&[]), &["line 2002", CSV_SKIP_TOTALS]);
    assert_eq!(rows(&[(CSV_SKIP_TOTALS, "true")]).unwrap(), 2_000);
    assert_eq!(rows(&[(CSV_SKIP_TOTALS, "false")]).unwrap(), 2_001);
}

#[test]
fn a_numbers_marks_are_never_guessed() {
    let read = |number: &str, named: &[_]| {
        let rows =
            Desk::with(format!("a;b\nx;{number}\n"), named).rows::<(String, f64)>(Csv::new());
        rows.map(|rows| rows[0].1)
    };
    for unclear in ["1,5", "1.234", "1.234,5", "1,234"] {
        assert_says(read(unclear, &[]), &["line 2", unclear, CSV_DECIMAL_MARK]);
    }
    assert_eq!(read("0.125", &[]).unwrap(), 0.125);
    let (comma, point) = ([(CSV_DECIMAL_MARK, "comma")], [(CSV_DECIMAL_MARK, "point")]);
    for (text, number) in
        [("1,5", 1.5), ("1.234", 1234.0), ("-1\u{a0}234,5", -1234.5), ("1,5E+3", 1500.0)]
    {
        assert_eq!(read(text, &comma).unwrap(), number);
    }
    assert_eq!(read("1,234.5", &point).unwrap(), 1234.5);
    assert_says(read("1.5", &comma), &["1.5", CSV_DECIMAL_MARK]);
    assert_says(read("1,5", &point), &["1,5", CSV_DECIMAL_MARK]);
}

#[test]
fn a_malformed_row_is_named_or_set_aside() {
    for (row, cause) in [
        (&b"Rome,1"[..], "2 cells"),
        (b"Rome,Italy,1,", "4 cells"),
        (b"Rome,cheap,", "column \"unit_price\": \"cheap\" is not a number"),
        (b"\"Rome\"x,1,", "neither doubled nor at its end"),
        (b"Z\xfcrich,1,", "is not UTF-8"),
        (b"Rome,1,\"open", "never closed"),
    ] {
        let text = [CLEAN.as_bytes(), row].concat();
        let refusal = Desk::with(&text, &[]).rows::<Sale>(Csv::new());
        assert_says(refusal, &["table, line 4", cause, QUARANTINE]);

        let desk = Desk::with(&text, &[(QUARANTINE, "true")]);
        assert_eq!(desk.rows::<Sale>(Csv::new()).unwrap(), sales());
        let [entry] = &desk.quarantined()[..] else { panic!("not one entry") };
        assert_eq!(entry["byte"], CLEAN.len());
        assert_eq!(entry["record"], *String::from_utf8_lossy(row));
        assert_eq!(entry["hex"].is_string(), !row.is_ascii());
    }
}

#[test]
fn a_missing_or_repeated_column_is_no_matter_for_the_quarantine() {
    let read = |text| {
        Desk::with(text, &[(QUARANTINE, "true")]).read(&Csv::new().needs(["city"]), 99, |_| ())
    };
    assert_says(read("town,n\nOslo,1\n"), &["no column \"city\"", "\"town\", \"n\""]);
    assert_says(read("city,city\nOslo,1\n"), &["several columns"]);
    assert_eq!(read("").unwrap(), []);
    assert_eq!(read("city,n\n").unwrap(), []);
}

/// The cells of the first of `columns`, with spaces between them.
fn column(text: &str, columns: &[&str], named: &[(&str, &str)]) -> Result<String> {
    let format = Csv::new().needs(columns.iter().copied());
    let cell = |row: CsvRow| String::from_utf8_lossy(row.cell(row.position(0))).into_owned();
    Ok(Desk::with(text, named).read(&format, 7, cell)?.join(" "))
}

#[test]
fn rows_that_could_be_data_are_never_taken_for_titles() {
    for (text, names) in [
        ("name,team,\nAnn,red,\nBob,red,\n,,\nCy,blue,left\nDi,blue,\n", "Ann Bob Cy Di"),
        ("name,team,\nAnn,,\n,,\nCy,blue,left\n", "Ann Cy"),
        ("name,team,\n,,\nCy,blue,left\n", "Cy"),
        ("name,\nAnn,\n,\nCy,left\n", "Ann Cy"),
    ] {
        assert_says(column(text, &["1"], &[]), &["could be a title", CSV_SKIP_LINES]);
        assert_eq!(column(text, &["1"], &[(CSV_SKIP_LINES, "0")]).unwrap(), names);
        assert_eq!(column(text, &["name"], &[]).unwrap(), names);
    }
    let phones = "name,phone,\nAnn,1,\nBob,2,\nname,3,see note\nZed,4,\n";
    assert_eq!(column(phones, &["name"], &[]).unwrap(), "Ann Bob name Zed");
    assert_says(column(phones, &["see note"], &[]), &[CSV_SKIP_LINES]);
    let two_tables = "city,n\na,1\nb,2\ncity,n,x\nc,3,4\n";
    assert_says(column(two_tables, &["city", "n"], &[]), &["line 4", CSV_SKIP_LINES]);
    assert_says(column("City,\n,\ncity,n\na,1\n", &["city"], &[]), &["skip.lines=2"]);
    assert_eq!(column("Sales,\nMay,\n,\ncity,n\na,1\n", &["city"], &[]).unwrap(), "a");
}

#[test]
fn totals_are_found_in_any_case_and_column_and_above_a_footer() {
    for (end, kept) in [
        ("total,,3\n", "1 2"),
        (",Total,3", "1 2"),
        ("GRAND TOTAL:,,3\n", "1 2"),
        ("Total,,3\n\nSource,ONS,note\n", "1 2 note"),
        ("Total,,3\n,,\"ONS, May\"\n", "1 2 ONS, May"),
    ] {
        for ending in ["\n", "\r\n", "\r", "\r\r\n"] {
            let text = format!("id,city,n\n1,a,1\n2,b,2\n{end}").replace('\n', ending);
            assert_says(column(&text, &["n"], &[]), &["line ", CSV_SKIP_TOTALS]);
            assert_eq!(column(&text, &["n"], &[(CSV_SKIP_TOTALS, "true")]).unwrap(), kept);
            assert_eq!(column(&text, &["n"], &[(QUARANTINE, "true")]).unwrap(), kept);
        }
    }
    for ending in ["\n", "\r\n", "\r", "\r\r\n"] {
        let text = "firm,n\nTotal,1\nShell,2\n".replace('\n', ending);
        assert_eq!(column(&text, &["n"], &[]).unwrap(), "1 2");
    }
}

#[test]
fn a_number_may_be_a_columns_name() {
    let (text, header) = ("city,2027,2\na,b,c\n", [(CSV_HEADER, "true")]);
    assert_eq!(column(text, &["2027", "city"], &[]).unwrap(), "b");
    assert_eq!(column(text, &["3"], &header).unwrap(), "c");
    assert_says(column(text, &["2"], &header), &["\"2027\"", "_2"]);
    assert_eq!(column(text, &["_2"], &[]).unwrap(), "c");
    assert_says(column(text, &["2028", "city"], &[]), &["the columns are \"city\", \"2027\""]);
    assert_says(column(text, &["2027"], &[(CSV_HEADER, "false")]), &["header=true"]);
}
