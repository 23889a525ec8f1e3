use std::borrow::Cow;

use serde::Deserialize;

use super::*;

#[derive(Deserialize)]
struct Visit<'a> {
    #[serde(borrow)]
    url: Cow<'a, str>,
    cents: u64,
}

impl Borrowing for Visit<'_> {
    type Item<'a> = Visit<'a>;
}

const VISITS: &str = "\u{feff}{\"url\":\"a\",\"cents\":1}\r\n \r\n{ \"cents\": 2, \"x\": [{\"url\": 0}], \"\\u0075rl\": \"b\\n\" }\n";

fn typed(desk: &Desk, step: usize) -> Result<Vec<String>> {
    let format = JsonLines::new().borrowing::<Visit>();
    desk.read(&format, step, |visit| format!("{}={}", visit.url, visit.cents))
}

#[test]
fn types_and_named_fields_agree_however_the_file_is_cut() {
    let (desk, fields) =
        (Desk::with(VISITS, &[]), JsonLines::new().fields(["url", "cents", "url"]));
    for step in 1..VISITS.len() {
        assert_eq!(typed(&desk, step).unwrap(), ["a=1", "b\n=2"]);
        let pair = |row: JsonRow| format!("{}={}", row.text(2).unwrap(), row.text(1).unwrap());
        assert_eq!(desk.read(&fields, step, pair).unwrap(), ["a=1", "b\n=2"]);
    }
}

#[test]
fn a_malformed_line_is_named_or_set_aside() {
    for (line, cause) in [
        (&br#"{"url":"c","cents":"#[..], "not JSON"),
        (br#"{"url":"c","cents":3}{"url":"d","cents":4}"#, "trailing characters"),
        (br#"{"url":"c"}"#, "missing field `cents`"),
        (br#"{"url":"c","cents":-3}"#, "expected u64"),
        (br#"[{"url":"c","cents":3}]"#, "jq -c"),
        (b"{\"url\":\"\xff\",\"cents\":3}", "not UTF-8"),
    ] {
        let text = [VISITS.as_bytes(), line].concat();
        assert_says(typed(&Desk::with(&text, &[]), 9), &["table, line 4", cause, QUARANTINE]);
        let desk = Desk::with(&text, &[(QUARANTINE, "true")]);
        assert_eq!(typed(&desk, 9).unwrap().len(), 2);
        assert_eq!(desk.quarantined()[0]["byte"], VISITS.len());
    }
}

#[test]
fn a_named_field_must_be_there_once_and_be_text() {
    let text = |line: &str| {
        JsonLines::new().fields(["a"]).with_row(line.as_bytes(), |row| row.text(0).map(drop))
    };
    assert_says(text(r#"{"b":{"a":1}}"#), &["\"a\" is missing"]);
    assert_says(text(r#"{"a":null}"#), &["\"a\" is null"]);
    assert_says(text(r#"{"a":1,"a":2}"#), &["\"a\" comes twice"]);
    assert_says(text(r#"{"a":1,"b":tru}"#), &["not JSON"]);
}

#[test]
fn only_a_malformed_record_is_set_aside() {
    let desk = Desk::with(VISITS, &[(QUARANTINE, "true")]);
    let file = list_files(&[&desk.file], desk.task.settings()).unwrap().remove(0);
    let range = Range { start: 0, len: file.len, file: Some(file) };
    let read =
        |error: fn() -> anyhow::Error| JsonLines::new().read(&range, &desk.task, |_| Err(error()));
    assert_says(read(|| anyhow!("a bug")), &["line 1", "a bug"]);
    read(|| malformed("too dear").context("checking")).unwrap();
    assert_eq!(desk.quarantined()[1]["error"], "checking: too dear");
}
