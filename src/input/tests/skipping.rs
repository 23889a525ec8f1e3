use super::*;

#[test]
fn a_corrupt_file_is_left_out_whole_and_listed() {
    let text = joined(&numbered_lines(20_000));
    for codec in built_codecs() {
        let packed = compress(codec, &text);
        let input = Input::new(&format!("in{}", codec.suffix()), &packed[..packed.len() - 1]);
        assert!(input.refusal(input.lines(&[])).contains(settings::SKIP_CORRUPT));

        let input = input.set(settings::SKIP_CORRUPT, true);
        assert!(input.lines(&[]).unwrap().is_empty(), "{codec}");
        let list = input.skipped().unwrap();
        assert!(list.starts_with(&format!("{}\t", input.ranges(&[])[0])), "{list}");
        assert_eq!(list.lines().count(), 1, "{list}");
    }
}

#[test]
fn a_sound_file_is_counted_once_and_not_listed() {
    let input = Input::new("in", "a\nb\n").set(settings::SKIP_CORRUPT, true);
    assert_eq!(input.lines(&[]).unwrap(), ["a", "b"]);
    assert_eq!((input.task.work_done(), input.skipped()), (4, None));
}

#[test]
fn a_file_that_cannot_be_read_is_not_skipped() {
    let input = Input::new("in", "a\n").set(settings::SKIP_CORRUPT, true);
    std::fs::write(input.file.location.path(), "changed\n").unwrap();
    assert!(input.lines(&[]).unwrap_err().to_string().contains("has changed"));
}
