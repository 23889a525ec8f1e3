//! Estimates π from the share of a square's points that lie in its circle. The points are Hadoop's:
//! the Halton sequence, which fills the square more evenly than chance does.

use std::num::NonZeroU64;

use millrun::{Emitter, Job, Ready, Rows};

/// A record stands for this many points, to keep the work in the loop over them.
const BLOCK: u64 = 10_000;

pub fn job(samples: NonZeroU64, maps: u32) -> Ready {
    let samples = samples.get();
    Job::new("pi")
        .read(Rows { count: samples.div_ceil(BLOCK), maps })
        .map(move |block, out: &mut Emitter<(), u64>| {
            let points = (block * BLOCK + 1..=samples).take(BLOCK as usize);
            let is_inside = |&point: &u64| {
                let (x, y) = (mirrored::<2>(point) - 0.5, mirrored::<3>(point) - 0.5);
                x * x + y * y <= 0.25
            };
            out.emit((), points.filter(is_inside).count() as u64);
            Ok(())
        })
        .fold(|total, inside| *total += inside)
        .reduce(move |(), inside, out| {
            out.line(4.0 * inside.sum::<u64>() as f64 / samples as f64);
            Ok(())
        })
        .reduces(1)
}

/// The digits of `number`, mirrored at the point.
fn mirrored<const BASE: u64>(mut number: u64) -> f64 {
    let (mut digits, mut scale) = (0.0, 1.0);
    while number > 0 {
        digits = digits * BASE as f64 + (number % BASE) as f64;
        (number, scale) = (number / BASE, scale * BASE as f64);
    }
    digits / scale
}
