//! A job whose tasks do nothing, so that its time is all Millrun's: `empty-job SHAPE MAPS OUTPUT`.

use std::process::ExitCode;

use millrun::{Emitter, Job, Rows};

fn main() -> ExitCode {
    let args = millrun::runner::args();
    let [_, shape, maps, output] = &args[..] else { return usage() };
    let Some(maps) = maps.to_str().and_then(|it| it.parse::<u32>().ok()) else { return usage() };
    let rows = Job::new("empty").read(Rows { count: maps.into(), maps });
    let job = match shape.to_str() {
        Some("empty-parts") => rows.map_only(|_, _| Ok(())),
        Some("one-line-parts") => rows.map_only(|row, out| {
            out.line(row);
            Ok(())
        }),
        Some("reduce") => rows
            .map(|row, out: &mut Emitter<(), u64>| {
                out.emit((), row);
                Ok(())
            })
            .reduce(|(), rows, out| {
                out.line(rows.sum::<u64>());
                Ok(())
            })
            .reduces(1),
        _ => return usage(),
    };
    job.output(output).run()
}

fn usage() -> ExitCode {
    eprintln!("usage: empty-job empty-parts|one-line-parts|reduce MAPS OUTPUT");
    ExitCode::from(2)
}
