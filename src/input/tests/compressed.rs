use super::*;

fn named(codec: Codec, bytes: impl AsRef<[u8]>) -> Input {
    Input::new(&format!("in{}", codec.suffix()), bytes)
}

#[test]
fn every_codec_reads_what_it_wrote_also_in_joined_streams() {
    let lines = numbered_lines(20_000);
    let text = joined(&lines);
    for codec in built_codecs() {
        let pieces = ["", &text[..10], "", &text[10..], ""];
        let input = named(codec, pieces.map(|piece| compress(codec, piece)).concat());
        assert!(input.lines(&[]).unwrap() == lines, "{codec}");
        assert!(named(codec, compress(codec, "")).lines(&[]).unwrap().is_empty(), "{codec}");
    }
}

#[test]
fn every_format_that_is_not_a_sequence_file_is_decompressed() {
    for codec in built_codecs() {
        let input = named(codec, compress(codec, "<a>k\tv</a>\n"));
        let read = |format| input.read(&format, &[]).unwrap().concat();
        assert_eq!(read(NamedFormat::KeyValueText), "<a>k=v</a>");
        assert_eq!(read(NamedFormat::NLine(NLines(1))), "0=<a>k\tv</a>");
        assert_eq!(read(NamedFormat::Xml(XmlRecords::new("<a>", "</a>"))), "<a>k\tv</a>=");
        assert_eq!(read(NamedFormat::WholeFile), format!("{}=<a>k\tv</a>\n", input.file.location));

        let input = named(codec, compress(codec, b"\0\0\0\x01k\0\0\0\0"));
        let format = NamedFormat::Encoded(crate::writable::Encoding::RawBytes);
        assert_eq!(input.read(&format, &[]).unwrap(), ["6b="]);
    }
}

#[test]
fn a_file_cut_short_anywhere_is_refused() {
    let text = joined(&numbered_lines(30));
    for codec in built_codecs() {
        let packed = compress(codec, &text);
        for len in 1..packed.len() {
            // Without an end mark, the bare signature is a whole stream.
            if codec == Codec::SnappyFramed && len == 10 {
                continue;
            }
            let input = named(codec, &packed[..len]);
            let outcome = input.lines(&[]);
            assert!(outcome.is_err(), "{codec}, {len} of {} bytes", packed.len());
            input.refusal(outcome);
        }
    }
}

#[test]
fn a_file_that_is_decoded_ahead_is_counted_once_and_refused_if_cut_short() {
    let text = joined(&numbered_lines(5_000));
    for codec in built_codecs() {
        let packed = compress(codec, &text);
        let whole = named(codec, &packed);
        assert!(joined(&whole.lines(&[]).unwrap()) == text, "{codec}");
        let counted = whole.task.progress().counters.get(crate::model::counters::BYTES_READ);
        assert_eq!(counted, packed.len() as i64, "{codec}");

        for len in [packed.len() / 2, packed.len() - 1] {
            let input = named(codec, &packed[..len]);
            input.refusal(input.lines(&[]));
        }
    }
}

#[test]
fn a_flipped_bit_never_alters_records_under_a_checksum() {
    let lines = numbered_lines(30);
    for codec in built_codecs() {
        let has_checksum = !matches!(codec, Codec::Snappy | Codec::Lz4);
        let packed = compress(codec, joined(&lines));
        for at in 0..packed.len() {
            let mut damaged = packed.clone();
            damaged[at] ^= 1 << (at % 8);
            let input = named(codec, damaged);
            match input.lines(&[]) {
                Ok(read) => assert!(read == lines || !has_checksum, "{codec}, byte {at}"),
                failure => drop(input.refusal(failure)),
            }
        }
    }
}

#[test]
fn a_file_that_is_not_what_its_suffix_says_is_refused() {
    let text = joined(&numbered_lines(30));
    for codec in built_codecs() {
        let input = named(codec, &text);
        input.refusal(input.lines(&[]));

        let packed = compress(codec, &text);
        let suffixes = built_codecs().map(Codec::suffix);
        for suffix in suffixes.chain([".txt"]).filter(|&suffix| suffix != codec.suffix()) {
            let input = Input::new(&format!("in{suffix}"), &packed);
            match (Codec::of_signature(&packed), input.lines(&[])) {
                (Some(_), Ok(read)) if suffix == ".snappy" && codec == Codec::SnappyFramed => {
                    assert_eq!(joined(&read), text);
                }
                (Some(_), outcome) => assert!(input.refusal(outcome).contains(codec.suffix())),
                (None, _) if suffix == ".txt" => {}
                (None, outcome) => drop(input.refusal(outcome)),
            }
        }
    }
}

#[test]
fn a_codec_that_is_not_built_is_refused_and_never_skipped() {
    for codec in Codec::ALL {
        let input = named(codec, "plain\n").set(settings::SKIP_CORRUPT, true);
        match (codec.check_built(), input.lines(&[])) {
            (Ok(()), outcome) => assert!(outcome.unwrap().is_empty()),
            (Err(_), outcome) => assert!(outcome.unwrap_err().to_string().contains("feature")),
        }
    }
}
