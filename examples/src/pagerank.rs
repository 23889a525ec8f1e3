//! PageRank: a pipeline that adds a stage for each round, until a counter shows that ranks are steady.

use std::cmp::Reverse;

use millrun::{Emitter, Job, Output, Ready, Records, Result, TextLines, Values, bail, ensure};

/// A page, its rank on a scale on which the mean is 1, and the pages that it links to.
const PAGES: Records<(&[u8], f64, &[u8])> = Records::new("pages");

const GROUP: &str = "PageRank";
const COUNT: &str = "Pages";
/// Counters are whole numbers, so these two are in billionths.
const CHANGE: &str = "Change of all ranks";
const STRANDED: &str = "Rank of the pages without links";
const UNIT: f64 = 1e9;

/// Either the page itself, with its old rank and its links, or a share of another's rank.
type Message<'a> = (bool, f64, &'a [u8]);

#[derive(clap::Args)]
pub struct Options {
    /// The chance that a reader follows a link
    #[arg(long, default_value = "0.85")]
    damping: f64,
    /// Stop when a round changes the ranks, which add up to 1, by less than this in all
    #[arg(long, default_value = "1e-6")]
    tolerance: f64,
    /// Fail if that takes more rounds
    #[arg(long, default_value = "200")]
    rounds: u32,
}

pub fn job(Options { damping, tolerance, rounds }: Options) -> Ready {
    Job::pipeline(move |pipeline| {
        ensure!((0.0..1.0).contains(&damping), "--damping must be at least 0, and below 1");
        let inputs = pipeline.inputs();
        let mut pages = pipeline.add(gather_links().inputs(inputs));
        let count = pipeline.counter(&pages, GROUP, COUNT).max(1) as f64;
        for _ in 0..rounds {
            let stranded = pipeline.counter(&pages, GROUP, STRANDED) as f64 / UNIT;
            let base = 1.0 - damping + damping * stranded / count;
            pages = pipeline.add(round(base, damping).inputs([pages]));
            if pipeline.counter(&pages, GROUP, CHANGE) as f64 / UNIT / count < tolerance {
                return Ok(by_rank(count).inputs([pages]));
            }
        }
        bail!("the ranks still change after {rounds} rounds\nhelp: raise --rounds or --tolerance")
    })
}

fn gather_links() -> Ready {
    let links = |line: &[u8], out: &mut Emitter<(&[u8], &[u8]), ()>| {
        let mut words = millrun::words(line);
        match [words.next(), words.next(), words.next()] {
            [None | Some([b'#', ..]), ..] => {}
            [Some(from), Some(to), None] => {
                out.emit((from, to), ());
                out.emit((to, b""), ());
            }
            _ => bail!("it is not a link\nhelp: write two pages, with a blank or a tab between"),
        }
        Ok(())
    };
    Job::new("pagerank-links").read(TextLines).map(links).reduce_sorted(|page, mut targets, out| {
        let (mut links, mut latest) = (Vec::new(), 0);
        while let Some((target, ())) = targets.next() {
            // A link counts once, however often it is listed.
            if target != &links[latest..] {
                links.push(b' ');
                latest = links.len();
                links.extend(target);
            }
        }
        out.task().counter(GROUP, COUNT).add(1);
        write_page(page, 1.0, &links, out);
        Ok(())
    })
}

fn round(base: f64, damping: f64) -> Ready {
    Job::new("pagerank-round").read(PAGES).map(share_rank).reduce_with(
        |task| Ok((task.counter(GROUP, CHANGE), Vec::new())),
        move |(change, links), page, mut messages: Values<Message>, out| {
            let (mut old, mut shares) = (0.0, 0.0);
            while let Some((is_page, rank, own_links)) = messages.next() {
                if is_page {
                    old = rank;
                    own_links.clone_into(links);
                } else {
                    shares += rank;
                }
            }
            let rank = base + damping * shares;
            change.add(((rank - old).abs() * UNIT).round() as i64);
            write_page(page, rank, links, out);
            Ok(())
        },
        |_, _| Ok(()),
    )
}

fn share_rank(
    (page, rank, links): (&[u8], f64, &[u8]),
    out: &mut Emitter<&[u8], Message>,
) -> Result<()> {
    out.emit(page, (true, rank, links));
    let share = rank / millrun::words(links).count() as f64;
    millrun::words(links).for_each(|target| out.emit(target, (false, share, b"")));
    Ok(())
}

fn write_page(page: &[u8], rank: f64, links: &[u8], out: &mut Output) {
    if links.is_empty() {
        out.task().counter(GROUP, STRANDED).add((rank * UNIT).round() as i64);
    }
    out.record(PAGES, (page, rank, links));
}

fn by_rank(count: f64) -> Ready {
    Job::new("pagerank-order")
        .read(PAGES)
        .map(|(page, rank, _), out: &mut Emitter<(Reverse<f64>, &[u8]), ()>| {
            out.emit((Reverse(rank), page), ());
            Ok(())
        })
        .total_order()
        .reduce(move |(Reverse(rank), page), _, out| {
            out.emit(page, format_args!("{:.6e}", rank / count));
            Ok(())
        })
}
