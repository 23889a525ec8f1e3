use super::*;
use crate::input::planning::{default_split_bytes, unsplit_warning};

/// Plans files of these names and sizes, and prints each split as `NAME:START+LEN ...`.
fn plan(format: NamedFormat, files: &[(&str, usize)], max_bytes: u64) -> (Vec<Split>, Vec<String>) {
    let dir = tempfile::tempdir().unwrap();
    for &(name, len) in files {
        std::fs::write(dir.path().join(name), vec![0; len]).unwrap();
    }
    let mut settings = Settings::default();
    settings.set(settings::SPLIT_MAX_BYTES, max_bytes);
    let splits = format.splits(&Planning::new(&[dir.path().into()], &settings)).unwrap();
    let print = |range: &Range| {
        let name = range.file.as_ref().unwrap().location.path().file_name().unwrap();
        format!("{}:{}+{}", name.display(), range.start, range.len)
    };
    let printed = splits.iter().map(|split| split.ranges.iter().map(print).collect::<Vec<_>>());
    let printed = printed.map(|ranges| ranges.join(" ")).collect();
    (splits, printed)
}

#[test]
fn only_plain_and_bzip2_files_are_split() {
    let (_, splits) = plan(NamedFormat::Text, &[("a", 20), ("b.bz2", 20), ("c.gz", 20)], 10);
    assert_eq!(splits, ["a:0+10", "a:10+10", "b.bz2:0+10", "b.bz2:10+10", "c.gz:0+20"]);
}

#[test]
fn a_combined_split_takes_pieces_until_it_is_full() {
    let files = [("a", 4), ("b", 0), ("c", 26), ("d.gz", 11), ("e", 1)];
    let (_, splits) = plan(NamedFormat::CombineText, &files, 10);
    assert_eq!(splits, ["a:0+4 b:0+0 c:0+10", "c:10+8 c:18+8", "d.gz:0+11", "e:0+1"]);
}

#[test]
fn a_gzip_file_is_warned_of_only_if_it_holds_the_job_up() {
    let warning = |files: &[_]| unsplit_warning(&plan(NamedFormat::Text, files, 10).0, 10);
    assert!(warning(&[("a", 50), ("big.gz", 100)]).unwrap().contains("big.gz, because gzip"));
    assert_eq!(warning(&[("small.gz", 12)]), None);
    assert_eq!(warning(&[("big.bz2", 100)]), None);
    assert_eq!(warning(&[("a", 2_000), ("minor.gz", 100)]), None);
}

#[test]
fn a_large_input_is_cut_finer_unless_its_job_combines() {
    let maps = |mib: u64, combines| (mib << 20).div_ceil(default_split_bytes(mib << 20, combines));
    assert_eq!(
        [3, 16, 200, 512, 2_048, 12_800].map(|mib| maps(mib, false)),
        [1, 4, 8, 16, 31, 100]
    );
    assert_eq!([3, 16, 200, 512, 2_048, 12_800].map(|mib| maps(mib, true)), [1, 4, 8, 8, 16, 100]);
}
