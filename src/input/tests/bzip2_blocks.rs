use std::io::Write;

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::testing::seeded;

/// A stream with a block for each piece. As in any real file, blocks start within bytes.
fn stream(pieces: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    for piece in pieces {
        encoder.write_all(piece.as_ref()).unwrap();
        encoder.flush().unwrap();
    }
    encoder.finish().unwrap()
}

fn input_of(streams: &[Vec<String>]) -> (Input, Input) {
    let packed: Vec<u8> = streams.iter().flat_map(|blocks| stream(blocks)).collect();
    (Input::new("in.bz2", packed), Input::new("in", streams.concat().concat()))
}

fn streams(block: &'static str) -> impl Strategy<Value = Vec<Vec<String>>> {
    vec(vec(block, 0..4), 1..3)
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn each_line_is_read_once_wherever_the_cuts_are(streams in streams("[a\r\n]{1,4}")) {
        let (packed, plain) = input_of(&streams);
        for cuts in packed.cuttings() {
            prop_assert_eq!(packed.lines(&cuts).unwrap(), plain.lines(&[]).unwrap(), "{:?}", cuts);
        }
    }

    #[test]
    fn each_delimited_record_is_read_once(streams in streams("[aab]{1,4}"), mark in "[ab]{1,3}") {
        let (packed, plain) = input_of(&streams);
        let [packed, plain] = [packed, plain].map(|i| i.set(settings::RECORD_DELIMITER, &mark));
        for cuts in packed.cuttings() {
            prop_assert_eq!(packed.lines(&cuts).unwrap(), plain.lines(&[]).unwrap(), "{:?}", cuts);
        }
    }

    #[test]
    fn each_xml_record_is_read_once(mut streams in streams("(<a|a>|[<a>]){1,4}")) {
        streams.push(vec!["a>".into()]);
        let (packed, plain) = input_of(&streams);
        let format = NamedFormat::Xml(XmlRecords::new("<a", "a>"));
        let expected = plain.read(&format, &[]).unwrap();
        for cuts in packed.cuttings() {
            prop_assert_eq!(&packed.read(&format, &cuts).unwrap(), &expected, "{:?}", cuts);
        }
    }
}

#[test]
fn a_block_mark_inside_a_block_is_passed_over() {
    // A block lists the bytes that it uses as a bitmap. These make it spell the mark.
    let mark = 0x3141_5926_5359u64;
    let bytes = (0..48).filter(|bit| mark >> (47 - bit) & 1 == 1).map(|bit| char::from(64 + bit));
    let line: String = bytes.collect();
    let packed = stream(&vec![format!("{line}\n"); 3]);
    let bits: String = packed.iter().map(|byte| format!("{byte:08b}")).collect();
    assert_eq!(bits.matches(&format!("{mark:048b}")).count(), 6);

    let input = Input::new("in.bz2", packed);
    for cuts in input.cuttings() {
        assert_eq!(input.lines(&cuts).unwrap(), [&*line; 3], "{cuts:?}");
    }
}

#[test]
fn damage_is_found_however_the_file_is_split() {
    let packed = [stream(&["a\nb", "b\n", "c\nd"]), stream(&["\ne\n"])].concat();
    let first_stream = packed.len() - stream(&["\ne\n"]).len();
    for at in 1..packed.len() {
        let mut flipped = packed.clone();
        flipped[at] ^= 1 << (at % 8);
        let (flipped, cut) = (Input::new("in.bz2", flipped), Input::new("in.bz2", &packed[..at]));
        for size in [5, 31, 70] {
            match flipped.lines(&flipped.cuts_every(size)) {
                Ok(lines) => assert_eq!(lines, ["a", "bb", "c", "d", "e"], "byte {at}"),
                failure => drop(flipped.refusal(failure)),
            }
            if at != first_stream {
                cut.refusal(cut.lines(&cut.cuts_every(size)));
            }
        }
    }
}

#[test]
fn skipping_a_damaged_block_keeps_the_splits_that_do_not_meet_it() {
    let lines = numbered_lines(600);
    let mut packed = stream(&lines.chunks(50).map(joined).collect::<Vec<_>>());
    let middle = packed.len() / 2;
    packed[middle] ^= 1;
    let input = Input::new("in.bz2", packed).set(settings::SKIP_CORRUPT, true);
    let read = input.lines(&input.cuts_every(100)).unwrap();

    let before = read.iter().zip(&lines).take_while(|(read, line)| read == line).count();
    assert!(lines.ends_with(&read[before..]));
    assert!((50..=101).contains(&(lines.len() - read.len())), "{} lines", read.len());
    assert!(input.skipped().unwrap().contains("not valid bzip2 data near byte"));
}
