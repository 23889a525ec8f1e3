//! The jobs behind `millrun example`. Each could be a program of its own: they use the public API.

mod columns;
mod decimal;
mod dedup;
mod generate;
mod grep;
mod index;
mod join;
mod minhash;
mod near_dedup;
mod pagerank;
mod pi;
mod sessions;
mod sort;
mod sort_csv;
mod sum;
mod tera;
mod wordcount;

use std::ffi::OsString;
use std::num::NonZeroU64;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};
use millrun::Ready;
use millrun::tables::Column;
use regex::bytes::Regex;

/// Runs an example job. Each also takes -D NAME=VALUE, --jobtracker, --secret-file, --report and
/// --resume.
#[derive(Parser)]
#[command(name = "millrun example", bin_name = "millrun example")]
struct Arguments {
    #[command(subcommand)]
    example: Example,
    /// The number of reduce tasks [default: from the input's size]
    #[arg(long, global = true, value_name = "N")]
    reduces: Option<u32>,
}

#[derive(Subcommand)]
enum Example {
    /// Counts the words between white space
    Wordcount(Paths),
    /// Sorts lines by their bytes. The parts, in order, form one sorted file
    Sort(Paths),
    /// Sorts CSV rows by the bytes of one column. Each part starts with the header
    SortCsv {
        /// The column's name, or its number from 1
        #[arg(long, default_value = "1")]
        key: Column,
        #[command(flatten)]
        paths: Paths,
    },
    /// Adds up one column of CSV or tab-separated text for each value of another, exactly
    Sum {
        /// The column to group by: its name in the header or, without a header, its number from 1
        #[arg(long, default_value = "1")]
        key: Column,
        /// The column to add up
        #[arg(long, default_value = "2")]
        value: Column,
        #[command(flatten)]
        paths: Paths,
    },
    /// Adds up one field of JSON Lines for each value of another, exactly
    SumJson {
        /// The field to group by
        #[arg(long)]
        key: String,
        /// The field to add up
        #[arg(long)]
        value: String,
        #[command(flatten)]
        paths: Paths,
    },
    /// Keeps the first of the JSON Lines documents that have the same text
    Dedup {
        /// The field that holds the text
        #[arg(long, default_value = "text")]
        field: String,
        #[command(flatten)]
        paths: Paths,
    },
    /// Drops each JSON Lines document whose text is much like an earlier one's, by MinHash
    NearDedup {
        #[command(flatten)]
        options: near_dedup::Options,
        #[command(flatten)]
        paths: Paths,
    },
    /// Joins two tables of CSV or tab-separated text: the key, the other left columns, the other right columns
    Join {
        /// The left table's key column: its name in the header or, without a header, its number from 1
        #[arg(long, default_value = "1")]
        left_key: Column,
        /// The right table's key column
        #[arg(long, default_value = "1")]
        right_key: Column,
        /// The table with fewer rows for each key, which are held in memory
        left: OsString,
        /// The other table
        right: OsString,
        /// A directory that does not exist yet
        output: OsString,
    },
    /// Counts the matches of a regular expression, and lists the most frequent first
    Grep {
        /// A file, a directory or a glob
        input: OsString,
        /// A directory that does not exist yet
        output: OsString,
        #[arg(allow_hyphen_values = true)]
        regex: Regex,
        /// Count this group of each match, and not all of it
        #[arg(default_value = "0")]
        group: usize,
    },
    /// Lists each word with the files that have it, as FILE:COUNT, in the order of the words
    Index(Paths),
    /// Cuts web logs into visits, in folders by day: visitor, start, seconds, requests, first and last page
    Sessions {
        /// A longer pause, in minutes, ends a visit
        #[arg(long, default_value = "30")]
        gap: u32,
        /// Put lines that are not requests in the folder _malformed, and do not fail
        #[arg(long)]
        set_aside: bool,
        #[command(flatten)]
        paths: Paths,
    },
    /// Ranks the pages of a list of links, each a line of FROM TO, and lists the highest first
    Pagerank {
        #[command(flatten)]
        options: pagerank::Options,
        #[command(flatten)]
        paths: Paths,
    },
    /// Estimates pi by counting points in a circle
    Pi {
        #[arg(long, default_value = "100000000")]
        samples: NonZeroU64,
        #[arg(long, default_value = "8")]
        maps: u32,
        /// A directory that does not exist yet
        output: OsString,
    },
    /// Writes the sort benchmark's records of 100 bytes, as Hadoop's teragen does
    Teragen {
        rows: u64,
        /// [default: one for each 250 MB, and at least 4]
        #[arg(long)]
        maps: Option<u32>,
        /// A directory that does not exist yet
        output: OsString,
    },
    /// Sorts those records by their first ten bytes
    Terasort(Paths),
    /// Fails unless those records are sorted, and writes their checksum
    Teravalidate(Paths),
    /// Writes the input of a benchmark
    Generate {
        table: generate::Table,
        /// In bytes, as in 5000, 20MB or 1GiB. Pages match the visits of this size
        #[arg(long, default_value = "1GB")]
        size: bytesize::ByteSize,
        /// A directory that does not exist yet
        output: OsString,
    },
}

#[derive(Args)]
struct Paths {
    /// Files, directories or globs
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<OsString>,
    /// A directory that does not exist yet
    output: OsString,
}

impl Paths {
    fn give_to(self, job: Ready) -> Ready {
        job.inputs(self.inputs).output(self.output)
    }
}

/// Runs the example that `args` start with.
pub fn run(args: Vec<OsString>) -> ExitCode {
    let Arguments { example, reduces } =
        Parser::parse_from([OsString::new()].into_iter().chain(args));
    let job = match example {
        Example::Wordcount(paths) => paths.give_to(wordcount::job()),
        Example::Sort(paths) => paths.give_to(sort::job()),
        Example::Sum { key, value, paths } => paths.give_to(sum::job(key, value)),
        Example::SumJson { key, value, paths } => paths.give_to(sum::json_job(key, value)),
        Example::SortCsv { key, paths } => paths.give_to(sort_csv::job(key)),
        Example::Dedup { field, paths } => paths.give_to(dedup::job(field)),
        Example::NearDedup { options, paths } => paths.give_to(near_dedup::job(options)),
        Example::Join { left_key, right_key, left, right, output } => {
            join::job((left, left_key), (right, right_key)).output(output)
        }
        Example::Grep { regex, group, .. } if group >= regex.captures_len() => {
            eprintln!("error: the regular expression has no group {group}");
            return ExitCode::from(2);
        }
        Example::Grep { input, output, regex, group } => {
            grep::job(regex, group).inputs([input]).output(output)
        }
        Example::Index(paths) => paths.give_to(index::job()),
        Example::Sessions { gap, set_aside, paths } => paths.give_to(sessions::job(gap, set_aside)),
        Example::Pagerank { options, paths } => paths.give_to(pagerank::job(options)),
        Example::Pi { samples, maps, output } => pi::job(samples, maps).output(output),
        Example::Teragen { rows, maps, output } => tera::generate(rows, maps).output(output),
        Example::Terasort(paths) => paths.give_to(tera::sort()),
        Example::Teravalidate(paths) => paths.give_to(tera::validate()),
        Example::Generate { table, size, output } => {
            generate::job(table, size.as_u64()).output(output)
        }
    };
    reduces.into_iter().fold(job, Ready::reduces).run()
}
