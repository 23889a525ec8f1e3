use proptest::prelude::*;

use super::*;
use crate::testing::seeded;

/// The records of `text` as [`Input::read`] prints them. `None` if one is never closed.
fn expected_records(mut text: &str, begin: &str, end: &str) -> Option<Vec<String>> {
    let mut records = Vec::new();
    while let Some(start) = text.find(begin) {
        let record;
        (record, text) = text[start..].split_at(text[start..].find(end)? + end.len());
        if begin.ends_with('>') && record.matches(begin).count() > 1 {
            return None;
        }
        records.push(format!("{record}="));
    }
    Some(records)
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn each_record_is_read_once_and_an_unclosed_one_is_refused(
        text in "(<a>|</a>|</a>|<|</|a|>){0,12}",
        (begin, end) in prop::sample::select(&[("<a>", "</a>"), ("<", ">"), ("<a", "a>")][..]),
    ) {
        let (input, format) = (Input::new("in", &text), NamedFormat::Xml(XmlRecords::new(begin, end)));
        prop_assert!(format.can_split(&input.file));
        for cuts in input.cuttings() {
            let outcome = input.read(&format, &cuts);
            match expected_records(&text, begin, end) {
                Some(expected) => prop_assert_eq!(outcome.unwrap(), expected, "{:?}", cuts),
                None => prop_assert!(input.refusal(outcome).contains("never closed")),
            }
        }
    }
}

#[test]
fn a_begin_mark_deep_inside_a_record_starts_no_other() {
    let text = format!("<a>1</a><a>{}<a>2</a><a>3</a>", "x".repeat(50_000));
    let input = Input::new("in", &text);
    let format = NamedFormat::Xml(XmlRecords::new("<a", "</a>"));
    let records = input.read(&format, &input.cuts_every(7_000));
    assert_eq!(records.ok(), expected_records(&text, "<a", "</a>"));
}

#[test]
fn patterns_do_not_match_in_cdata() {
    let format = NamedFormat::Xml(XmlRecords::matching("<a>", "</a>").unwrap());
    let input = Input::new("in", "<![CDATA[<a>]]><a><![CDATA[</a>]]></a><a></a>");
    assert_eq!(input.read(&format, &[]).unwrap(), ["<a><![CDATA[</a>]]></a>=", "<a></a>="]);
    assert!(!format.can_split(&input.file));

    let input = Input::new("in", "<a><![CDATA[</a>");
    assert!(input.refusal(input.read(&format, &[])).contains("CDATA section at byte"));
}

#[test]
fn a_pattern_is_matched_whole_wherever_reads_end() {
    let format = NamedFormat::Xml(XmlRecords::matching("<é[ >]", r"</é\s*>\n*").unwrap());
    let sizes = (0..20_000).map(|number| number % 17).chain([300_000]);
    let records: Vec<_> = sizes.map(|len| format!("<é {}</é >\n\n", "x".repeat(len))).collect();
    let expected: Vec<_> = records.iter().map(|text| latin1(text.as_bytes()) + "=").collect();
    assert!(Input::new("in", records.join("<éa>")).read(&format, &[]).unwrap() == expected);

    for bad in ["(", "a*"] {
        assert!(XmlRecords::matching("<a>", bad).unwrap_err().to_string().contains(bad));
    }
}
