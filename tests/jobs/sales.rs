//! Jobs on lines of `SHOP ITEM PRICE`, which between them use most of the typed API.

use std::collections::HashSet;

use millrun::{Context, Counter, Emitter, Job, Ready, Result, Serde, Task, TextLines};
use serde::{Deserialize, Serialize};

fn parse(line: &[u8]) -> Result<(i32, &str, f64)> {
    let mut fields = str::from_utf8(line)?.split(' ');
    let mut field = || fields.next().context("a field is missing");
    Ok((field()?.parse()?, field()?, field()?.parse()?))
}

struct Filter {
    banned: HashSet<String>,
    dropped: Counter,
}

impl Filter {
    fn set_up(task: &Task) -> Result<Self> {
        let banned = std::fs::read_to_string(task.cache_file("banned")?)?;
        let dropped = task.counter("Sales", "Banned");
        Ok(Self { banned: banned.lines().map(String::from).collect(), dropped })
    }

    fn map(&mut self, line: &[u8], out: &mut Emitter<(i32, f64), &str>) -> Result<()> {
        let (shop, item, price) = parse(line)?;
        if self.banned.contains(item) {
            self.dropped.add(1);
        } else {
            out.emit((shop, -price), item);
        }
        Ok(())
    }
}

/// Each shop's `sales.top` dearest items that the cache file `banned` does not list, and at the end
/// of each part its number of shops. Even and odd shops have a part each.
pub fn best_by_shop() -> Ready {
    Job::new("best-sales")
        .read(TextLines)
        .map_with(Filter::set_up, Filter::map, |_, _| Ok(()))
        .group_by::<i32>(|(shop, _), to| to.key(shop))
        .partition(|(shop, _), reduces| shop.unsigned_abs() % reduces)
        .reduce_with(
            |task| Ok((task.settings().parse("sales.top")?.unwrap_or(1), 0)),
            |(top, shops): &mut (u32, u32), (shop, _), mut items, out| {
                *shops += 1;
                for _ in 0..*top {
                    items.next().into_iter().for_each(|item| out.emit(shop, item));
                }
                Ok(())
            },
            |(_, shops), out| {
                out.emit("shops", shops);
                Ok(())
            },
        )
        .reduces(2)
}

#[derive(Default, Serialize, Deserialize)]
struct Mean {
    sum: f64,
    count: u32,
}

fn merge(means: impl Iterator<Item = Mean>) -> Mean {
    means.fold(Mean::default(), |all, it| Mean {
        sum: all.sum + it.sum,
        count: all.count + it.count,
    })
}

pub fn mean_by_item() -> Ready {
    Job::new("mean-sales")
        .read(TextLines)
        .map(|line, out: &mut Emitter<&str, Serde<Mean>>| {
            let (_, item, price) = parse(line)?;
            out.emit(item, Mean { sum: price, count: 1 });
            Ok(())
        })
        .combine(|item, means, out| {
            out.emit(item, merge(means));
            Ok(())
        })
        .reduce(|item, means, out| {
            let Mean { sum, count } = merge(means);
            out.emit(item, sum / f64::from(count));
            Ok(())
        })
}
