use proptest::prelude::*;

use super::*;
use crate::scanner::MAX_RECORD_BYTES;
use crate::testing::seeded;

fn expected_lines(text: &str) -> Vec<String> {
    let plain = text.strip_prefix('\u{feff}').unwrap_or(text);
    let plain = plain.replace("\r\n", "\n").replace('\r', "\n");
    plain.lines().map(|line| latin1(line.as_bytes())).collect()
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn each_line_is_read_once_wherever_the_cuts_are(text in "\u{feff}?[ab\r\n\u{feff}]{0,24}") {
        let input = Input::new("in", &text);
        for cuts in input.cuttings() {
            prop_assert_eq!(input.lines(&cuts).unwrap(), expected_lines(&text), "{:?}", cuts);
        }
    }

    #[test]
    fn each_record_is_read_once_even_if_the_delimiter_overlaps_itself(
        text in "[aaab\n]{0,24}",
        delimiter in "[ab]{1,3}",
    ) {
        let input = Input::new("in", &text).set(settings::RECORD_DELIMITER, &delimiter);
        let expected: Vec<_> = text.split_terminator(&*delimiter).collect();
        for cuts in input.cuttings() {
            prop_assert_eq!(&input.lines(&cuts).unwrap(), &expected, "{:?}", cuts);
        }
    }

    #[test]
    fn n_line_input_gives_each_map_its_lines(text in "[a\r\n]{0,12}", count in 1..4usize) {
        let input = Input::new("in", &text);
        let format = NLines(count as u64);
        let paths = [OsString::from(input.file.location.path())];
        let mut maps = Vec::new();
        for split in format.splits(&Planning::new(&paths, input.task.settings())).unwrap() {
            let mut lines = Vec::new();
            read_range(&format, &split.ranges[0], &input.task, |line| {
                lines.push(latin1(line));
                Ok(())
            })
            .unwrap();
            maps.push(lines);
        }
        let expected = expected_lines(&text);
        prop_assert_eq!(maps, expected.chunks(count).collect::<Vec<_>>());
    }
}

#[test]
fn a_line_ending_may_straddle_two_reads() {
    for len in 8_189..8_194 {
        let long = "x".repeat(len);
        assert_eq!(Input::new("in", format!("{long}\r\nb\r")).lines(&[]).unwrap(), [&long, "b"]);
    }
}

#[test]
fn a_run_of_delimiters_may_be_far_longer_than_a_split() {
    for run in [20_000, 20_001] {
        let text = format!("{}a{}b||c", "x".repeat(9_000), "|".repeat(run));
        let input = Input::new("in", &text).set(settings::RECORD_DELIMITER, "||");
        let expected: Vec<_> = text.split("||").collect();
        assert_eq!(input.lines(&input.cuts_every(4_999)).unwrap(), expected);
    }
}

#[test]
fn a_key_ends_at_the_first_separator() {
    let input = Input::new("in", "a\tb,c\td\nalone\n,\n");
    let read = |input: &Input| input.read(&NamedFormat::KeyValueText, &[]).unwrap();
    assert_eq!(read(&input), ["a=b,c\td", "alone=", ",="]);
    assert_eq!(read(&input.set(settings::KEY_SEPARATOR, ",")), ["a\tb=c\td", "alone=", "="]);
}

#[test]
fn an_error_names_its_line_even_in_a_later_split() {
    let input = Input::new("in", "a\r\nb\rc\nbad\n");
    let refuse = |line: &[u8]| if line == b"bad" { anyhow::bail!("no") } else { Ok(()) };
    let error = read_range(&TextLines, &input.ranges(&[4])[1], &input.task, refuse).unwrap_err();
    assert!(format!("{error:#}").ends_with("/in, line 4: no"), "{error:#}");
}

#[test]
fn a_line_over_the_limit_is_refused_unless_the_job_drops_long_lines() {
    let text = format!("a\nlonger\n{}\nb\n", "x".repeat(2 * MAX_RECORD_BYTES));
    for delimiter in ["", "\n"] {
        let input = Input::new("in", &text).set(settings::RECORD_DELIMITER, delimiter);
        let message = input.refusal(input.lines(&[]));
        assert!(message.contains("at byte 9 is longer than the limit"), "{message}");

        let input = input.set(settings::MAX_LINE_BYTES, 5);
        assert_eq!(input.lines(&[]).unwrap(), ["a", "b"]);
        assert_eq!(input.task.progress().counters.get(crate::input::text::LONG_LINES), 2);
        assert_eq!(input.lines(&[100]).unwrap(), ["a", "b"]);
    }
}

#[test]
fn utf_16_is_refused_in_every_split_unless_the_check_is_off() {
    for encode in [u16::to_le_bytes, u16::to_be_bytes] {
        let input =
            Input::new("in", "\u{feff}a\nb\n".encode_utf16().flat_map(encode).collect::<Vec<_>>());
        for range in input.ranges(&[4]) {
            let message = input.refusal(input.read_ranges(&NamedFormat::Text, &[range]));
            assert!(message.contains("UTF-16"), "{message}");
        }
        assert!(input.set(settings::CHECK_TEXT, false).lines(&[]).is_ok());
    }
    assert_eq!(Input::new("in", b"\xff\xfe in Latin-1").lines(&[]).unwrap(), ["ÿþ in Latin-1"]);
}
