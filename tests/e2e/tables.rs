//! Jobs on JSON Lines, CSV and Parquet, embedded and on three trackers.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::harness::{Cluster, Run, Sandbox};

const SMALL: &str = "-D mapreduce.input.fileinputformat.split.maxsize=50000 \
                     -D mapred.reduce.tasks=3 -D io.sort.mb=1";

/// Runs a job into `out` embedded, and checks that a cluster writes the same bytes.
fn run_both_ways(sandbox: &Sandbox, job: &str) -> Run {
    let job = job.replace("SMALL", SMALL);
    let run = sandbox.run(&job.replace("OUT", "out")).succeeded();
    Cluster::of_three(sandbox).run(&job.replace("OUT", "twin")).succeeded();
    sandbox.shell("diff -r out twin");
    run
}

fn lines(sandbox: &Sandbox, pattern: &str) -> Vec<String> {
    let text = String::from_utf8(sandbox.shell(&format!("cat {pattern}"))).unwrap();
    text.lines().map(Into::into).collect()
}

fn objects(sandbox: &Sandbox, pattern: &str) -> Vec<Value> {
    lines(sandbox, pattern).iter().map(|line| line.parse().unwrap()).collect()
}

/// Writes `trips.csv`, whose notes look like rows, and returns each trip's day and line.
fn write_trips(sandbox: &Sandbox) -> Vec<(String, String)> {
    let trips = (0..3_000).map(|id| {
        let day = format!("2027-01-{:02}", id * 7 % 20 + 1);
        let note = "1,2027-01-01,\"\"x\"\"\n".repeat(id % 9 + 1);
        (day.clone(), format!("{id},{day},\"{note}\"\n"))
    });
    let trips: Vec<_> = trips.collect();
    let rows: String = trips.iter().map(|(_, line)| line.as_str()).collect();
    sandbox.write("trips.csv", format!("\u{feff}Trips,,\r\n,,\r\nID,Day,Note\r\n{rows},,\r\n"));
    trips
}

#[test]
fn a_csv_sort_is_stable_and_each_part_has_the_header() {
    let sandbox = Sandbox::new();
    let mut trips = write_trips(&sandbox);
    run_both_ways(&sandbox, "example sort-csv SMALL --key day trips.csv OUT");
    trips.sort_by(|one, other| one.0.cmp(&other.0));
    let parts = sandbox.parts("out");
    let bodies: Vec<_> =
        parts.values().map(|it| it.strip_prefix(b"ID,Day,Note\n").unwrap()).collect();
    assert!(bodies.concat() == trips.into_iter().map(|it| it.1).collect::<String>().as_bytes());
    assert!(bodies.iter().all(|body| body.len() > 50_000), "the parts are uneven");

    sandbox.write("other.csv", "Day,ID,Note\n2027-01-01,1,x\n");
    let run = sandbox.run("example sort-csv --key day trips.csv other.csv mixed");
    run.failed_saying(&["other.csv has the columns", "trips.csv has"]);

    sandbox.write("bare.csv", "b,1\na,2\n");
    sandbox.run("example sort-csv bare.csv bare").failed_saying(&["a header or a row of data"]);
    sandbox.run("example sort-csv -D millrun.input.csv.header=false bare.csv bare").succeeded();
    assert_eq!(sandbox.text("bare"), "a,2\nb,1\n");
}

#[test]
fn serde_types_go_from_csv_through_parquet_by_key_to_json_lines() {
    let sandbox = Sandbox::new();
    write_trips(&sandbox);
    run_both_ways(&sandbox, "submit JOBS SMALL trips trips.csv OUT");
    let expected: Vec<_> = (0..3_000).map(|id| json!([id, id % 9 + 2])).collect();
    assert!(objects(&sandbox, "out/part-*.jsonl") == expected);
}

#[test]
fn a_streaming_job_gets_and_prints_tables_as_lines() {
    let sandbox = Sandbox::new();
    write_trips(&sandbox);
    run_both_ways(
        &sandbox,
        "streaming SMALL -D millrun.output.columns=ID:int32,Day:date,Note -inputformat csv \
         -outputformat parquet -input trips.csv -output OUT -mapper cat -reducer cat",
    );
    sandbox.write_script("count", "#!/bin/sh\ncut -f 1 | uniq -c | awk '{ print $2 \"\\t\" $1 }'");
    let count = "streaming -D millrun.input.lines=tsv -D millrun.output.columns=day,trips \
                 -inputformat parquet -outputformat csv -input out -output days \
                 -files count -mapper cat -reducer count";
    sandbox.run(count).failed_saying(&["part-0000", "row 1", "\"Note\" holds a tab or a line end"]);
    sandbox.run(&count.replace("-files", "-D millrun.input.columns=day,id -files")).succeeded();
    let days: String = (1..=20).map(|day| format!("2027-01-{day:02},150\n")).collect();
    assert_eq!(sandbox.text("days"), format!("day,trips\n{days}"));
}

#[test]
fn a_json_sum_names_a_malformed_line_or_sets_it_aside() {
    let sandbox = Sandbox::new();
    sandbox.run("example generate visits-json --size 600KB in").succeeded();
    let mut sums = BTreeMap::new();
    for visit in objects(&sandbox, "in/part-*") {
        let address = visit["address"].as_str().unwrap().to_owned();
        *sums.entry(address).or_insert(0) += visit["cents"].as_u64().unwrap();
    }
    sandbox.shell(r#"printf '{"address":"a","cents":"x"}\n{"address":' >> in/part-00002"#);
    let job = "example sum-json SMALL --key address --value cents in OUT";
    let run = sandbox.run(&job.replace("SMALL", SMALL));
    run.failed_saying(&["part-00002, line 1001", "is not a number", "millrun.input.quarantine"]);

    let run =
        run_both_ways(&sandbox, &job.replace("SMALL", "SMALL -D millrun.input.quarantine=true"));
    assert_eq!(run.counter("Malformed records, set aside in _quarantine"), 2);
    let expected: BTreeSet<_> = sums.iter().map(|(key, sum)| format!("{key}\t{sum}")).collect();
    assert!(BTreeSet::from_iter(lines(&sandbox, "out/part-*")) == expected);
    let aside = objects(&sandbox, "out/_quarantine/*.jsonl");
    assert_eq!((aside.len(), &aside[1]["record"]), (2, &json!(r#"{"address":"#)));
    assert!(aside[0]["file"].as_str().unwrap().ends_with("in/part-00002"));
}

#[test]
fn sum_and_join_read_a_spreadsheets_files_and_quote_what_they_must() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "sales",
        "Sales;;\r\n\r\nShop;Net Price;\r\n\"a\tb\";1.234,50;\r\nc;2;\r\nc;-0,5;\r\n",
    );
    sandbox.write("shops", "town,shop\n\"Oslo\",\"c\"\n\"Bern\nBE\",\"a\tb\"\n");
    let sum = "example sum --key shop --value net_price sales sums";
    sandbox.run(sum).failed_saying(&["sales, line 4", "1.234,50", "decimal.mark=comma"]);
    sandbox.run(&format!("{sum} -D millrun.input.csv.decimal.mark=comma")).succeeded();
    assert_eq!(sandbox.text("sums"), "\"a\tb\"\t1234.50\nc\t1.5\n");
    sandbox.run("example join --left-key shop shops sums joined").succeeded();
    assert_eq!(sandbox.text("joined"), "\"a\tb\"\t\"Bern\nBE\"\t1234.50\nc\tOslo\t1.5\n");
}

#[test]
fn dedup_keeps_the_first_document_with_each_text() {
    let sandbox = Sandbox::new();
    sandbox.run("example generate documents --size 600KB in").succeeded();
    sandbox.write("in/spelt", "{\"text\":\"é/\"}\n{\"id\":1, \"text\": \"\\u00e9\\/\"}\n");
    let run = run_both_ways(&sandbox, "example dedup SMALL in OUT");
    let (all, mut texts) = (lines(&sandbox, "in/part-* in/spelt"), BTreeSet::new());
    let is_first =
        |line: &&String| texts.insert(line.parse::<Value>().unwrap()["text"].to_string());
    let mut expected: Vec<_> = all.iter().filter(is_first).cloned().collect();
    let mut found = lines(&sandbox, "out/part-*");
    expected.sort();
    found.sort();
    assert!(found == expected && found.len() < all.len() * 4 / 5);
    assert_eq!(run.counter("Exact duplicates removed") as usize, all.len() - found.len());
}

#[test]
fn near_dedup_agrees_with_comparing_every_pair() {
    let (sandbox, mut random) = (Sandbox::new(), rand_pcg::Pcg64Mcg::seed_from_u64(5));
    let (mut documents, mut text) = (Vec::<Vec<u16>>::new(), String::new());
    for id in 0..240 {
        let mut words: Vec<u16> = (0..200).map(|_| random.random()).collect();
        // A copy, one with its last word changed, and one with its second half changed.
        if let (1.., Some(kept)) = (id, [200, 199, 100].get(id % 5).copied()) {
            words[..kept].copy_from_slice(&documents[random.random_range(0..id)][..kept]);
        }
        let spelt: Vec<_> = words.iter().map(|word| format!("w{word}")).collect();
        let spelt = if id % 2 == 0 { spelt.join(" ") } else { spelt.join(",\n").to_uppercase() };
        writeln!(text, "{}", json!({"id": id, "body": spelt})).unwrap();
        documents.push(words);
    }
    sandbox.write("in", text);
    let run = run_both_ways(&sandbox, "example near-dedup SMALL --field body in OUT");

    let runs: Vec<BTreeSet<_>> = documents.iter().map(|words| words.windows(5).collect()).collect();
    let is_like_earlier = |&id: &usize| {
        runs[..id].iter().any(|earlier| {
            let shared = earlier.intersection(&runs[id]).count();
            shared * 100 >= (earlier.len() + runs[id].len() - shared) * 80
        })
    };
    let expected: BTreeSet<_> = (0..240).filter(|id| !is_like_earlier(id)).collect();
    let kept = objects(&sandbox, "out/part-*");
    let found: BTreeSet<_> = kept.iter().map(|it| it["id"].as_u64().unwrap() as usize).collect();
    assert_eq!((&found, kept.len()), (&expected, 145));
    assert!(run.stderr.contains("near-duplicates removed"), "{}", run.stderr);
}

#[test]
fn a_sum_reaches_a_column_named_by_a_year_and_leaves_out_totals_above_a_footer() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "city,2027\na,1\nb,2\nTotal,3\n\nSource: ONS,\n");
    let sum = "example sum --key city --value 2027 in out";
    sandbox.run(sum).failed_saying(&["line 4", "skip.totals=true"]);
    let settled = "-D millrun.input.csv.skip.totals=true -D millrun.input.quarantine=true";
    sandbox.run(&format!("{sum} {settled}")).succeeded();
    assert_eq!(lines(&sandbox, "out/part-*"), ["a\t1", "b\t2"]);
    assert_eq!(objects(&sandbox, "out/_quarantine/*.jsonl")[0]["record"], "Source: ONS,");
}
