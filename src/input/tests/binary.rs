use super::*;
use crate::sequence::{SYNC_INTERVAL, SequenceOptions, SequenceWriter};
use crate::types::Buffer;
use crate::writable::{Encoding, Writable};

const SEQUENCE: NamedFormat = NamedFormat::SequenceFile(SequenceFiles::AsWritables);

/// The file with these values under their numbers, and its records.
fn sequence_file(options: SequenceOptions, values: &[String]) -> (Vec<u8>, Vec<String>) {
    let mut file = Vec::new();
    let mut writer = SequenceWriter::new(&mut file, options);
    for (number, value) in (0..).zip(values) {
        writer.write(Writable::VInt(number), value.as_str().into()).unwrap();
    }
    writer.finish().unwrap();
    (file, (0..).zip(values).map(|(number, value)| format!("{number}={value}")).collect())
}

fn compressed(codec: Codec, block_bytes: Option<usize>) -> SequenceOptions {
    SequenceOptions { compression: Some(compression(codec)), block_bytes, ..Default::default() }
}

fn sequence_codecs() -> impl Iterator<Item = Codec> {
    built_codecs().filter(|codec| codec.class_name().is_some())
}

#[test]
fn a_sequence_file_keeps_its_records_under_every_compression() {
    let values = ["".to_owned(), "x".repeat(300_000), "y".to_owned()];
    let kinds =
        sequence_codecs().flat_map(|codec| [None, Some(99)].map(|size| compressed(codec, size)));
    for options in kinds.chain([SequenceOptions::default()]) {
        for values in [&values[..], &[]] {
            let (file, records) = sequence_file(options.clone(), values);
            let input = Input::new("in", file);
            assert!(input.read(&SEQUENCE, &[]).unwrap() == records, "{options:?}");
            assert!(input.read(&NamedFormat::Auto, &[]).unwrap() == records, "{options:?}");
        }
    }
}

#[test]
fn each_record_is_read_once_wherever_a_cut_falls_near_a_sync_marker() {
    let values = [1, SYNC_INTERVAL, 2, SYNC_INTERVAL, 3].map(|len| "x".repeat(len));
    let (file, records) = sequence_file(SequenceOptions::default(), &values);
    let syncs: Vec<_> = memchr::memmem::find_iter(&file, &[0xff; 4]).collect();
    assert_eq!(syncs.len(), 2);
    let input = Input::new("in", &file);
    for cut in (1..120).chain(syncs.iter().flat_map(|&sync| sync - 5..sync + 25)) {
        assert!(input.read(&SEQUENCE, &[cut as u64]).unwrap() == records, "{cut}");
    }
}

#[cfg(feature = "gzip")]
#[test]
fn each_block_is_read_once_wherever_the_cuts_are() {
    let (file, records) = sequence_file(compressed(Codec::Deflate, Some(30)), &numbered_lines(12));
    let input = Input::new("in", file);
    for cuts in input.cuttings() {
        assert_eq!(input.read(&SEQUENCE, &cuts).unwrap(), records, "{cuts:?}");
    }
}

#[test]
fn a_sequence_file_that_ends_within_a_record_is_refused() {
    let values = numbered_lines(3);
    let kinds = sequence_codecs().map(|codec| compressed(codec, None));
    for options in kinds.chain([SequenceOptions::default()]) {
        let (file, _) = sequence_file(options.clone(), &values);
        let options =
            SequenceOptions { classes: [Some(crate::writable::Class::VInt), None], ..options };
        let ends = [0, 1, 2].map(|count| sequence_file(options.clone(), &values[..count]).0.len());
        for len in (0..file.len()).filter(|len| !ends.contains(len)) {
            let input = Input::new("in", &file[..len]);
            input.refusal(input.read(&SEQUENCE, &input.cuts_every(60)));
        }
    }
}

#[cfg(feature = "gzip")]
#[test]
fn damage_to_a_block_is_found_however_the_file_is_split() {
    let (file, records) = sequence_file(compressed(Codec::Deflate, Some(30)), &numbered_lines(9));
    let syncs: Vec<_> = memchr::memmem::find_iter(&file, &[0xff; 4]).collect();
    for at in syncs[0]..file.len() {
        let mut flipped = file.clone();
        flipped[at] ^= 1 << (at % 8);
        let (flipped, cut) = (Input::new("in", flipped), Input::new("in", &file[..at]));
        for size in [13, 100, 1_000] {
            match flipped.read(&SEQUENCE, &flipped.cuts_every(size)) {
                Ok(read) => assert_eq!(read, records, "byte {at}"),
                failure => drop(flipped.refusal(failure)),
            }
            if !syncs.contains(&at) {
                let outcome = cut.read(&SEQUENCE, &cut.cuts_every(size));
                assert!(outcome.is_err(), "byte {at} of {syncs:?}");
                cut.refusal(outcome);
            }
        }
    }
}

#[test]
fn a_class_that_only_java_knows_can_be_read_as_bytes() {
    let (mut file, _) = sequence_file(SequenceOptions::default(), &["v".into()]);
    let at = memchr::memmem::find(&file, b"Text").unwrap();
    file[at..at + 4].copy_from_slice(b"Mine");
    let input = Input::new("in", file);
    assert!(input.refusal(input.read(&SEQUENCE, &[])).contains("io.Mine"));
    let as_bytes = NamedFormat::SequenceFile(SequenceFiles::AsBytes);
    assert_eq!(input.read(&as_bytes, &[]).unwrap(), ["00=01 76"]);
}

#[test]
fn encoded_pairs_that_end_within_a_pair_are_refused() {
    for (encoding, record) in [(Encoding::TypedBytes, "ff=0a00"), (Encoding::RawBytes, "ff=0a 00")]
    {
        let mut pair = Buffer::default();
        encoding.put(Writable::Bytes(b"\xff"), &mut pair);
        encoding.put(Writable::Bytes(b"\n\0"), &mut pair);
        let (file, format) = (pair.repeat(2), NamedFormat::Encoded(encoding));
        for len in 0..=file.len() {
            let input = Input::new("in", &file[..len]);
            match input.read(&format, &[]) {
                whole if len % pair.len() == 0 => {
                    assert_eq!(whole.unwrap(), vec![record; len / pair.len()]);
                }
                failure => assert!(input.refusal(failure).contains("cut short")),
            }
        }
        let text = Input::new("in", "this is text\n");
        assert!(text.refusal(text.read(&format, &[])).contains("claims"));
    }
}
