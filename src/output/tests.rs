use std::collections::BTreeMap;
use std::io::Read;

use super::*;
use crate::codec::{Codec, Decoder};
use crate::model::Settings;
use crate::model::settings::*;
use crate::sequence::SequenceReader;
use crate::testing::task_in;

/// The name and the bytes of the part that `write` leaves, if it leaves one.
fn part(
    named: &[(&str, &str)],
    write: impl FnOnce(&mut Output),
) -> Result<Option<(String, Vec<u8>)>> {
    Ok(files(named, write)?.pop_first())
}

fn bytes(named: &[(&str, &str)], write: impl FnOnce(&mut Output)) -> Vec<u8> {
    part(named, write).unwrap().expect("there is no part").1
}

#[test]
fn text_leaves_out_a_null_key_or_value() {
    let text = bytes(&[(OUTPUT_SEPARATOR, "::")], |out| {
        out.write("k", 1.0);
        out.write((), "value");
        out.write((), ());
        out.write("key", ());
    });
    assert_eq!(text, b"k::1.0\nvalue\nkey\n");
}

#[test]
fn a_compressed_part_has_its_codecs_suffix_and_the_plain_parts_bytes() {
    let write = |out: &mut Output| (0..40_000).for_each(|number| out.emit(number, "value"));
    let plain = bytes(&[], write);
    for codec in Codec::ALL {
        let outcome = part(&[(COMPRESS_OUTPUT, "true"), (OUTPUT_CODEC, &codec.to_string())], write);
        if codec.check_built().is_err() {
            assert!(outcome.unwrap_err().to_string().contains("feature"));
            continue;
        }
        let ((name, packed), mut unpacked) = (outcome.unwrap().unwrap(), Vec::new());
        assert_eq!(name, format!("part-00000{}", codec.suffix()));
        Decoder::new(codec, &packed[..]).unwrap().read_to_end(&mut unpacked).unwrap();
        assert!(unpacked == plain, "{codec}");
    }
}

#[test]
fn binary_formats_keep_types_and_take_the_rest_as_text() {
    let write = |out: &mut Output| {
        out.write("k", 1);
        out.emit("k", 1);
    };
    let typed = bytes(&[(OUTPUT_FORMAT, "typedbytes")], write);
    assert_eq!(typed, b"\x07\0\0\0\x01k\x03\0\0\0\x01\x07\0\0\0\x01k\x07\0\0\0\x011");

    let mixed = part(&[(OUTPUT_FORMAT, "sequencefile")], write).unwrap_err().to_string();
    assert!(mixed.contains("io.Text where the SequenceFile has"), "{mixed}");
}

#[test]
fn a_sequence_file_is_repeatable_and_keeps_bytes_that_are_not_utf_8() {
    let named = [(OUTPUT_FORMAT, "org.apache.hadoop.mapred.SequenceFileOutputFormat")];
    let write = |out: &mut Output| out.write(Writable::Text(b"\xff"), 7i64);
    let (file, mut records) = (bytes(&named, write), 0);
    assert_eq!(file, bytes(&named, write));
    let check = |key: Writable, value: Writable| {
        assert_eq!((key, value), (Writable::Text(b"\xff"), Writable::Long(7)));
        records += 1;
        Ok(())
    };
    SequenceReader::new(&file[..]).unwrap().read(check).unwrap();
    assert_eq!(records, 1);
}

#[test]
fn lazy_and_null_output_leave_no_needless_file() {
    let lazy = [(OUTPUT_FORMAT, "LazyOutputFormat")];
    assert_eq!(part(&lazy, |_| {}).unwrap(), None);
    assert_eq!(bytes(&lazy, |out| out.line("a")), b"a\n");
    assert_eq!(part(&[(OUTPUT_FORMAT, "null")], |out| out.line("a")).unwrap(), None);
}

/// The files that `write` leaves, by their paths in the output.
fn files(
    named: &[(&str, &str)],
    write: impl FnOnce(&mut Output),
) -> Result<BTreeMap<String, Vec<u8>>> {
    let (dir, mut settings) = (tempfile::tempdir()?, Settings::default());
    named.iter().for_each(|(name, value)| settings.set(name, value));
    let task = task_in(dir.path(), settings, 0);
    let mut out = Output::create(&task)?;
    write(&mut out);
    out.finish()?;
    let read = |name: &String| Ok((name.clone(), std::fs::read(task.output_dir()?.join(name))?));
    crate::task::lock(&task.written).keys().map(read).collect()
}

#[test]
fn each_of_many_interleaved_folders_gets_the_part_that_its_records_alone_would_make() {
    let gzip = [(COMPRESS_OUTPUT, "true"), (OUTPUT_CODEC, "gzip")];
    for named in [&[][..], &gzip, &[(OUTPUT_FORMAT, "sequencefile")]] {
        let unpack = |bytes: &[u8]| match bytes {
            [0x1f, 0x8b, ..] => std::io::read_to_string(Decoder::new(Codec::Gzip, bytes).unwrap())
                .unwrap()
                .into_bytes(),
            _ => bytes.to_vec(),
        };
        let write =
            |out: &mut Output| (0..40_000).for_each(|it| out.by_key("k", it % 40).write(it, "v"));
        let found = files(named, write).unwrap();
        assert_eq!(found.len(), 40);
        for key in 0..40 {
            let alone =
                |out: &mut Output| (key..40_000).step_by(40).for_each(|it| out.write(it, "v"));
            let (name, expected) = part(named, alone).unwrap().unwrap();
            assert!(unpack(&found[&format!("k={key}/{name}")]) == unpack(&expected), "{key}");
        }
    }
}

#[test]
fn a_key_cannot_leave_its_folder_or_share_it_with_another() {
    let keys =
        [&b"../x"[..], b"", b"a b%2F", b"\xff\0", "é=*".as_bytes(), b"__HIVE_DEFAULT_PARTITION__"];
    let found = files(&[], |out| {
        keys.iter().for_each(|key| out.named("n").by_key("k", key).line("x"));
        out.named("unused");
    });
    let folders = [
        "%5F_HIVE_DEFAULT_PARTITION__",
        "%FF%00",
        "..%2Fx",
        "__HIVE_DEFAULT_PARTITION__",
        "a%20b%252F",
        "é%3D%2A",
    ];
    let mut expected = folders.map(|folder| format!("n/k={folder}/part-00000")).to_vec();
    expected.push("part-00000".into());
    assert_eq!(Vec::from_iter(found.unwrap().into_keys()), expected);
}

#[test]
fn bad_names_too_many_folders_and_mixed_records_fail_the_task() {
    const NUMBERS: Records<u8> = Records::new("numbers");
    let fails = |write: fn(&mut Output), text| {
        let error = files(&[], write).unwrap_err().to_string();
        assert!(error.contains(text), "{error}");
    };
    fails(|out| out.named("..").line("x"), "cannot name an output folder");
    fails(|out| out.named("a").by_key("k", "/".repeat(90)).line("x"), "limit of 255 bytes");
    fails(|out| (0..10_001).for_each(|it| out.by_key("k", it).line("x")), "10000 folders");
    fails(
        |out| {
            out.line("x");
            out.record(NUMBERS, 1)
        },
        "cannot share an output",
    );
    fails(
        |out| {
            out.record(NUMBERS, 1);
            out.line("x")
        },
        "cannot share an output",
    );
}
