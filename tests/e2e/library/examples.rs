//! The examples, against answers that are worked out another way.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use rand::Rng;

use super::{BothWays, SMALL, random, tree};
use crate::harness::Sandbox;

#[test]
fn the_index_agrees_with_awk() {
    let sandbox = Sandbox::new();
    sandbox.write_documents("in", 3, 2_000);
    sandbox.write("in/prose", "\u{feff}W1, w1!\r\n");
    BothWays::new(&sandbox).run(&format!("example index {SMALL} in OUT"));
    let expected = r#"for f in "$(pwd -P)"/in/*; do tr A-Z a-z < $f | tr -cs a-z0-9 '\n' | grep . | sort | uniq -c |
        awk -v f=$f '{ print $2, f ":" $1 }'; done | sort -s -k1,1 |
        awk '$1 "" != w "" { printf "%s%s", (NR > 1 ? "\n" : ""), $1; w = $1 } { printf "\t%s", $2 } END { print "" }'"#;
    assert!(sandbox.output("out") == sandbox.shell(expected));

    sandbox.write("latin", b"caf\xe9\n");
    sandbox.run("example index latin bad").failed_saying(&["latin, line 1", "not UTF-8"]);
}

#[test]
fn sessions_end_after_half_an_hour_whatever_the_order_and_zone_of_the_lines() {
    let (sandbox, mut random) = (Sandbox::new(), random());
    let clock = |second: i64| {
        format!("{:02}:{:02}:{:02}", second / 3_600 % 24, second / 60 % 60, second % 60)
    };
    let (mut log, mut requests) = (String::new(), Vec::new());
    // In seconds from 1 January, in steps that make pauses of exactly half an hour.
    for page in 0..5_000 {
        let (host, second) =
            (random.random_range(0..40), 86_400 + 60 * random.random_range(0..4_320));
        let hours: i64 = random.random_range(-11..12);
        let local = second + hours * 3_600;
        let time = format!("{:02}/Jan/2027:{} {hours:+03}00", local / 86_400 + 1, clock(local));
        write!(
            log,
            "10.0.0.{host} - ada l [{time}] \"GET /{page} HTTP/1.1\" 200 5 \"-\" \"A [b]\"\r\n"
        )
        .unwrap();
        requests.push((host, second, page));
    }
    sandbox.write("log", log + "\noops\n");
    sandbox.run("example sessions log bad").failed_saying(&["log, line 5002", "--set-aside"]);
    let run = BothWays::new(&sandbox).run(&format!("example sessions --set-aside {SMALL} log OUT"));
    assert_eq!(run.counter("Malformed lines"), 1);

    requests.sort_unstable();
    let mut expected = BTreeSet::from(["_malformed oops".to_owned()]);
    for visit in requests.chunk_by(|a, b| a.0 == b.0 && b.1 - a.1 <= 1_800) {
        let ((host, start, first), (_, end, last)) = (visit[0], visit[visit.len() - 1]);
        let (day, time, count) =
            (format!("2027-01-{:02}", start / 86_400 + 1), clock(start), visit.len());
        expected.insert(format!(
            "day={day} 10.0.0.{host}\t{day}T{time}Z\t{}\t{count}\t/{first}\t/{last}",
            end - start
        ));
    }
    let mut found = Vec::new();
    for (name, text) in tree(&sandbox, "out") {
        let folder = name.split('/').next().unwrap();
        found.extend(str::from_utf8(&text).unwrap().lines().map(|line| format!("{folder} {line}")));
    }
    found.sort_unstable();
    assert!(found.iter().eq(&expected));
}

#[test]
fn pagerank_agrees_with_a_power_iteration_in_memory() {
    let (sandbox, mut random) = (Sandbox::new(), random());
    // Pages from 150 on have no links.
    let links: Vec<(u32, u32)> = (0..1_500)
        .map(|_| (random.random_range(0..150), random.random_range(0..200u32).pow(2) / 200))
        .collect();
    let lines: String = links.iter().map(|(from, to)| format!("{from}\t{to}\r\n")).collect();
    sandbox.write("links", format!("# From To\n\n{lines}"));
    BothWays::new(&sandbox).run(&format!("example pagerank {SMALL} links OUT"));

    let mut targets = BTreeMap::<u32, BTreeSet<u32>>::new();
    for (from, to) in links {
        targets.entry(from).or_default().insert(to);
        targets.entry(to).or_default();
    }
    let (all, count) = (BTreeSet::from_iter(targets.keys().copied()), targets.len() as f64);
    let mut ranks = [1.0 / count; 200];
    for _ in 0..100 {
        let mut next = [0.15 / count; 200];
        for (&page, own) in &targets {
            let own = if own.is_empty() { &all } else { own };
            own.iter().for_each(|&to| {
                next[to as usize] += 0.85 * ranks[page as usize] / own.len() as f64
            });
        }
        ranks = next;
    }
    let parse = |(page, rank): (&str, &str)| (page.parse().unwrap(), rank.parse().unwrap());
    let found: Vec<(usize, f64)> =
        sandbox.text("out").lines().map(|it| parse(it.split_once('\t').unwrap())).collect();
    assert!(found.len() == all.len() && found.is_sorted_by(|a, b| a.1 >= b.1));
    let error: f64 = found.iter().map(|&(page, rank)| (rank - ranks[page]).abs()).sum();
    assert!(error < 5e-6, "{error}");

    sandbox
        .run("example pagerank --rounds 2 links short")
        .failed_saying(&["after 2 rounds", "help:"]);
}

#[test]
fn pi_counts_the_points_that_awk_does() {
    let sandbox = Sandbox::new();
    BothWays::new(&sandbox).run("example pi --samples 50001 --maps 4 OUT");
    let inside = sandbox.shell(
        "awk 'function h(n, b,  f, r) { for (f = 1 / b; n > 0; f /= b) { r += f * (n % b); n = int(n / b) } return r - 0.5 }
         BEGIN { for (i = 1; i <= 50001; i++) s += h(i, 2) ^ 2 + h(i, 3) ^ 2 <= 0.25; printf \"%d\", s }'",
    );
    let expected = 4.0 * str::from_utf8(&inside).unwrap().parse::<f64>().unwrap() / 50_001.0;
    assert_eq!(sandbox.text("out"), format!("{expected}\n"));
    assert!((expected - std::f64::consts::PI).abs() < 2e-3);
}

#[test]
fn terasort_sorts_what_teragen_writes_and_teravalidate_tells() {
    let sandbox = Sandbox::new();
    let both = BothWays::new(&sandbox);
    both.run("example teragen 20003 OUT");
    sandbox.shell("mv out input");
    sandbox.run("example teragen --maps 1 20003 whole").succeeded();
    let bytes = sandbox.output("input");
    assert!(bytes.len() == 2_000_300 && bytes == sandbox.output("whole"));

    both.run("example terasort -D mapred.max.split.size=333333 --reduces 3 input OUT");
    let mut records = bytes.as_chunks::<100>().0.to_vec();
    records.sort_unstable();
    assert!(sandbox.output("out") == records.as_flattened());

    sandbox.shell("mv out sorted");
    both.run("example teravalidate -D mapred.max.split.size=333333 sorted OUT");
    let step = |crc: u32, _| crc >> 1 ^ if crc & 1 == 1 { 0xedb8_8320 } else { 0 };
    let crc = |record: &[u8; 100]| {
        !record.iter().fold(!0, |crc, &it| (0..8).fold(crc ^ u32::from(it), step))
    };
    let checksum: u64 = records.iter().map(|record| u64::from(crc(record))).sum();
    assert_eq!(sandbox.text("out"), format!("checksum\t{checksum:x}\n"));

    let refuses = |input, texts: &[&str]| {
        sandbox.run(&format!("example teravalidate {input} bad")).failed_saying(texts)
    };
    refuses("input", &["input/part-00000, byte", "not sorted"]);
    refuses(
        "-D mapred.max.split.size=333333 sorted/part-00001 sorted/part-00000",
        &["sorted/part-00000", "not sorted"],
    );
    sandbox.write("torn", &bytes[..150]);
    refuses("torn", &["records of 100 bytes"]);
}

#[test]
fn the_shell_pipeline_lists_the_most_frequent_word_first() {
    let sandbox = Sandbox::new();
    sandbox.write_documents("in", 2, 2_000);
    sandbox.write("in/numbers", "1 1.0 W1\r\n");
    sandbox.shell(&format!(
        "cp -r '{}/../examples/streaming/top-words' job",
        env!("CARGO_MANIFEST_DIR")
    ));
    BothWays::new(&sandbox).run("submit job --reduces 3 in OUT");
    let expected = r#"cat in/* | tr A-Z a-z | tr -s ' \r' '\n\n' | sort | uniq -c | sort -k1,1nr -k2 |
        awk '{ print $2 "\t" $1 }'"#;
    assert!(sandbox.output("out") == sandbox.shell(expected));
}
