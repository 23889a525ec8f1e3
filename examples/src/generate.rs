//! Makes the benchmarks' inputs. One size always gives the same bytes.

use std::fmt;
use std::io::Write;

use clap::ValueEnum;
use millrun::{Job, Ready, Result, Rows};
use rand::{Rng, SeedableRng};
use rand_distr::Zipf;
use rand_pcg::Pcg64Mcg;

const VOCABULARY: u64 = 1_000_000;
const WORDS_PER_LINE: usize = 12;
const VISIT_BYTES: u64 = 100;
const JSON_VISIT_BYTES: u64 = 150;
const DOCUMENT_BYTES: u64 = 840;
const VISITS_PER_ADDRESS: u64 = 4;
const VISITS_PER_PAGE: u64 = 5;
const AGENTS: [&str; 4] = [
    "Mozilla/5.0 (X11; Linux)",
    "Mozilla/5.0 (Windows NT 10.0)",
    "Mozilla/5.0 (Macintosh)",
    "Mozilla/5.0 (Android 14)",
];

#[derive(Clone, Copy, ValueEnum)]
pub enum Table {
    /// Lines of 100 bytes: 10 random characters, a tab and a payload
    Sort,
    /// Lines of 12 words, drawn from a million by Zipf's law
    Words,
    /// Address, URL, date, cents and agent
    Visits,
    /// URL and rank
    Pages,
    /// The visits as CSV, with a header. One agent in four is in quotes
    VisitsCsv,
    /// The visits as JSON Lines
    VisitsJson,
    /// JSON Lines with an id, a URL and about 100 words of text. A quarter repeat an earlier text
    Documents,
}

pub fn job(table: Table, size: u64) -> Ready {
    let visits =
        size / if matches!(table, Table::VisitsJson) { JSON_VISIT_BYTES } else { VISIT_BYTES };
    let count = match table {
        Table::Sort => size / 100,
        Table::Words => (size as f64 / mean_line_of_words()) as u64,
        Table::Visits | Table::VisitsCsv | Table::VisitsJson => visits,
        Table::Documents => size / DOCUMENT_BYTES,
        Table::Pages => visits.div_ceil(VISITS_PER_PAGE),
    };
    let maps = (size >> 28).clamp(4, 100_000) as u32;
    let zipf = Zipf::new(VOCABULARY as f64, 1.0).expect("the parameters are valid");
    Job::new("generate").read(Rows { count, maps }).map_only_with(
        |task| Ok((Pcg64Mcg::seed_from_u64(task.index().into()), Vec::new())),
        move |(random, line), row, out| {
            if line.is_empty() && matches!(table, Table::VisitsCsv) {
                out.line("address,url,day,cents,agent");
            }
            line.clear();
            match table {
                Table::Sort => write_sort_record(row, random, line)?,
                Table::Words => {
                    for _ in 0..WORDS_PER_LINE {
                        write_word(random.sample(zipf) as u64, line);
                        line.push(b' ');
                    }
                    line.pop();
                }
                Table::Visits | Table::VisitsCsv | Table::VisitsJson => {
                    write_visit(table, visits, random, line)?
                }
                Table::Documents => write_document(row, &zipf, random, line)?,
                Table::Pages => write!(line, "{}\t{}", Url(row), random.random_range(1..=10_000))?,
            }
            out.line(&*line);
            Ok(())
        },
        |_, _| Ok(()),
    )
}

fn write_sort_record(row: u64, random: &mut impl Rng, line: &mut Vec<u8>) -> Result<()> {
    line.extend((0..10).map(|_| random.sample(rand::distr::Alphanumeric)));
    write!(line, "\t{row:024x}")?;
    for _ in 0..4 {
        write!(line, "{:016x}", random.next_u64())?;
    }
    Ok(())
}

/// From 3 to 10, and enough to give each rank a word of its own.
fn word_len(rank: u64) -> u32 {
    (3 + (rank * 5 % 8) as u32).max(rank.ilog(26) + 1)
}

fn write_word(rank: u64, line: &mut Vec<u8>) {
    // The factor is prime, so ranks stay distinct modulo any power of 26.
    let mut letters = rank * 1_000_000_000_039;
    for _ in 0..word_len(rank) {
        line.push(b'a' + (letters % 26) as u8);
        letters /= 26;
    }
}

fn mean_line_of_words() -> f64 {
    let (bytes, weight) = (1..=VOCABULARY).fold((0.0, 0.0), |(bytes, weight), rank| {
        (bytes + f64::from(word_len(rank) + 1) / rank as f64, weight + 1.0 / rank as f64)
    });
    WORDS_PER_LINE as f64 * bytes / weight
}

struct Url(u64);

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "http://www.site{}.example/page/{}.html", self.0 % 997, self.0)
    }
}

fn write_visit(table: Table, visits: u64, random: &mut impl Rng, line: &mut Vec<u8>) -> Result<()> {
    let visitor = random.random_range(0..visits.div_ceil(VISITS_PER_ADDRESS)) as u32;
    let address = std::net::Ipv4Addr::from(visitor.wrapping_mul(2_654_435_761));
    let url = Url(random.random_range(0..visits.div_ceil(VISITS_PER_PAGE)));
    let [year, month, day, cents] =
        [2000..2027, 1..13, 1..29, 1..10_000].map(|range| random.random_range(range));
    let day = format_args!("{year}-{month:02}-{day:02}");
    let agent = AGENTS[random.random_range(0..AGENTS.len())];
    Ok(match table {
        Table::VisitsCsv if agent.contains(';') => {
            write!(line, "{address},{url},{day},{cents},\"{}\"", agent.replace(';', ","))
        }
        Table::VisitsCsv => write!(line, "{address},{url},{day},{cents},{agent}"),
        Table::VisitsJson => write!(
            line,
            r#"{{"address":"{address}","url":"{url}","day":"{day}","cents":{cents},"agent":"{agent}"}}"#
        ),
        _ => write!(line, "{address}\t{url}\t{day}\t{cents}\t{agent}"),
    }?)
}

/// A text follows from the number of the first document that has it.
fn write_document(
    id: u64,
    zipf: &Zipf<f64>,
    random: &mut impl Rng,
    line: &mut Vec<u8>,
) -> Result<()> {
    let original = if id % 4 == 3 { random.random_range(0..id) & !1 } else { id };
    let mut words = Pcg64Mcg::seed_from_u64(original);
    write!(line, r#"{{"id":{id},"url":"{}","text":""#, Url(id))?;
    for index in 1..=words.random_range(20..180) {
        write_word(words.sample(zipf) as u64, line);
        line.extend_from_slice(if index % 40 == 0 { br".\n" } else { b" " });
    }
    Ok(write!(line, r#""}}"#)?)
}
