//! Properties of the whole byte-level path, against the standard library's answers.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::Task;
use crate::model::{Settings, settings};
use crate::runner::protocol::Segment;
use crate::testing::{awkward_bytes, seeded, task_in};

type Pair = (Vec<u8>, Vec<u8>);

/// Keys that tie within, at and beyond every prefix width, and some too large for a tiny buffer.
fn key() -> impl Strategy<Value = Vec<u8>> {
    let stem = prop::sample::select(&[0, 0, 7, 8, 13, 14, 17, 40, 136, 300][..]);
    let filler = prop::sample::select(&[0, 0xff][..]);
    (stem, filler, awkward_bytes(3)).prop_map(|(len, byte, end)| [vec![byte; len], end].concat())
}

fn task(dir: &Path, name: &str, fan_in: usize, reduces: u32) -> Task {
    let mut settings = Settings::default();
    settings.set(settings::SORT_FACTOR, fan_in);
    std::fs::create_dir(dir.join(name)).unwrap();
    task_in(&dir.join(name), settings, reduces)
}

fn segment_of(map: &Task, partition: u32) -> Segment {
    let path = map.scratch_dir().join(MAP_OUTPUT_FILE);
    let extent = index::read(&File::open(&path).unwrap(), partition).unwrap();
    Segment { path, extent, producer: Some(map.attempt()) }
}

fn read_all(task: &Task, segments: Vec<Segment>) -> anyhow::Result<Vec<Pair>> {
    let direct = records_of(Merger::open(task, segments.clone())?)?;
    assert_eq!(records_of(Merger::open(task, segments)?.relayed()?)?, direct);
    Ok(direct)
}

fn records_of(mut merger: Merger) -> anyhow::Result<Vec<Pair>> {
    let mut records = Vec::new();
    while let Some((key, value)) = merger.current() {
        records.push((key.to_vec(), value.to_vec()));
        merger.advance()?;
    }
    Ok(records)
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn a_shuffle_is_a_stable_sort_whatever_the_buffer_and_fan_in(
        maps in vec(vec((0..3u32, key()), 0..400), 1..7),
        memory in prop::sample::select(&[256, 2_000, 1 << 20][..]),
        fan_in in 2..6usize,
    ) {
        let dir = tempfile::tempdir().unwrap();
        let mut expected = vec![Vec::new(); 3];
        let mut serial = 0u32;
        let mut tasks = Vec::new();
        for (number, records) in maps.into_iter().enumerate() {
            let map = task(dir.path(), &format!("map{number}"), fan_in, 3);
            let mut collector = Collector::new(&map, memory);
            for (partition, key) in records {
                serial += 1;
                collector.push(partition, &key, &serial.to_le_bytes()).unwrap();
                expected[partition as usize].push((key, serial.to_le_bytes().to_vec()));
            }
            collector.finish().unwrap();
            prop_assert_eq!(map.scratch_dir().read_dir().unwrap().count(), 1);
            tasks.push(map);
        }
        for (partition, mut expected) in expected.into_iter().enumerate() {
            expected.sort_by(|a: &Pair, b| a.0.cmp(&b.0));
            let reduce = task(dir.path(), &format!("reduce{partition}"), fan_in, 3);
            let segments = tasks.iter().map(|map| segment_of(map, partition as u32)).collect();
            prop_assert_eq!(read_all(&reduce, segments).unwrap(), expected);
        }
    }

    #[test]
    fn a_large_buffer_sorts_stably(keys in vec(prop_oneof![key(), vec(any::<u8>(), 0..20)], 3_000)) {
        let mut buffer = SortBuffer::new(4 << 20);
        let mut expected: Vec<Pair> =
            keys.into_iter().zip(0u32..).map(|(key, n)| (key, n.to_le_bytes().into())).collect();
        prop_assert!(expected.iter().all(|(key, value)| buffer.push(0, key, value)));
        expected.sort_by(|a, b| a.0.cmp(&b.0));
        prop_assert!(buffer.drain().pairs().eq(expected.iter().map(|(k, v)| (&k[..], &v[..]))));
    }

    #[test]
    fn a_fold_sees_each_keys_values_in_order(
        keys in vec(prop_oneof![key(), vec(any::<u8>(), 0..20)], 0..8_000),
        budget in prop::sample::select(&[1_000, 1 << 20][..]),
    ) {
        let mut expected = BTreeMap::<Vec<u8>, Vec<usize>>::new();
        let mut folded = expected.clone();
        let mut table = FoldTable::<Vec<usize>>::new(budget);
        let batches = keys.chunks(100).len();
        for (number, keys) in keys.chunks(100).enumerate() {
            let mut batch = Batch::default();
            for (key, serial) in keys.iter().zip(number * 100..) {
                batch.bytes.put(key);
                batch.seal(batch.bytes.len());
                expected.entry(key.clone()).or_default().push(serial);
            }
            table.insert(&batch, (number * 100..).map(|serial| vec![serial]), Vec::extend);
            if table.is_full() || number + 1 == batches {
                let mut seen = std::collections::HashSet::new();
                table.drain(|key, serials| {
                    assert!(seen.insert(key.to_vec()), "a key has two slots");
                    folded.entry(key.to_vec()).or_default().extend(serials);
                    Ok(())
                }).unwrap();
            }
        }
        prop_assert_eq!(folded, expected);
    }

    #[test]
    fn range_partitions_follow_key_order(sample in vec(key(), 0..40), keys in vec(key(), 40)) {
        let boundaries = total_order::choose_boundaries(sample.iter().map(Vec::as_slice), 7);
        let partitioner = RangePartitioner::new(&boundaries);
        for key in keys {
            let expected = boundaries.iter().filter(|boundary| **boundary <= key).count();
            prop_assert_eq!(partitioner.partition(&key) as usize, expected);
        }
    }
}

#[test]
fn a_flipped_bit_anywhere_in_a_map_output_is_blamed_on_its_producer() {
    let dir = tempfile::tempdir().unwrap();
    let map = task(dir.path(), "map", 10, 1);
    let mut collector = Collector::new(&map, 1 << 20);
    (0..10u8).for_each(|n| collector.push(0, &[n; 3], b"value").unwrap());
    collector.finish().unwrap();
    let path = map.scratch_dir().join(MAP_OUTPUT_FILE);
    let whole = std::fs::read(&path).unwrap();

    for bit in 0..whole.len() * 8 {
        let mut flipped = whole.clone();
        flipped[bit / 8] ^= 1 << (bit % 8);
        std::fs::write(&path, flipped).unwrap();
        if index::read(&File::open(&path).unwrap(), 0).is_ok() {
            let error = read_all(&map, vec![segment_of(&map, 0)]).unwrap_err();
            let damage = error.downcast_ref::<DamagedSegment>().unwrap();
            assert_eq!(damage.producer, Some(map.attempt()), "bit {bit}");
        }
    }
}

/// Maps of these keys, each with its serial number as a value, and the stable sort of them all.
fn mapped(dir: &Path, maps: Vec<Vec<Vec<u8>>>) -> (Vec<Segment>, Vec<Pair>) {
    let (mut segments, mut all) = (Vec::new(), Vec::<Pair>::new());
    for (number, keys) in maps.into_iter().enumerate() {
        let map = task(dir, &format!("map{number}"), 100, 1);
        let mut collector = Collector::new(&map, 8 << 20);
        for key in keys {
            let serial = all.len().to_le_bytes().to_vec();
            collector.push(0, &key, &serial).unwrap();
            all.push((key, serial));
        }
        collector.finish().unwrap();
        segments.push(segment_of(&map, 0));
    }
    all.sort_by(|a, b| a.0.cmp(&b.0));
    (segments, all)
}

#[test]
fn runs_of_many_blocks_and_windows_merge_stably_in_any_shape() {
    let random = |it: u64| xxhash_rust::xxh3::xxh3_64(&it.to_le_bytes());
    let shapes: [(&str, &dyn Fn(u64) -> String); 8] = [
        ("random", &|it| format!("{:x}", random(it) >> (it % 60))),
        ("sorted", &|it| format!("{it:09}")),
        ("reversed", &|it| format!("{:09}", 1_000_000 - it)),
        ("equal", &|_| "the one key that is longer than a prefix".into()),
        ("hot", &|it| format!("{}", (random(it) % 2) * (random(it) % 5_000))),
        ("nested", &|it| format!("http://a.example/{}/pages/of/it/{}", it % 7, random(it) % 900)),
        ("a late short stem", &|it| {
            format!("{}{}", "x".repeat(300 - (it % 6_000 / 21) as usize), it % 3)
        }),
        ("some huge", &|it| {
            format!("{}", random(it) % 10).repeat(if it % 999 == 0 { 70_000 } else { 2 })
        }),
    ];
    for (name, key) in shapes {
        let dir = tempfile::tempdir().unwrap();
        let keys = |serials: std::ops::Range<u64>| serials.map(|it| key(it).into_bytes()).collect();
        let maps = [0..6_000, 6_000..6_001, 6_001..18_000, 18_000..24_000].map(keys);
        let (segments, expected) = mapped(dir.path(), maps.into());
        let merged = read_all(&task(dir.path(), "reduce", 100, 1), segments).unwrap();
        assert!(merged == expected, "{name}");
    }
}

#[test]
fn damage_that_the_merging_thread_meets_reaches_the_reducer() {
    let dir = tempfile::tempdir().unwrap();
    let keys = Vec::from_iter((0..50_000u32).map(|it| it.to_be_bytes().to_vec()));
    let (segments, _) = mapped(dir.path(), vec![keys.clone(), keys]);
    let file = File::options().write(true).open(&segments[1].path).unwrap();
    file.write_all_at(b"damage", segments[1].extent.len - 100).unwrap();

    let reduce = task(dir.path(), "reduce", 100, 1);
    let merger = Merger::open(&reduce, segments).unwrap().relayed().unwrap();
    assert!(records_of(merger).unwrap_err().is::<DamagedSegment>());
}
