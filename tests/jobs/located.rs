//! A job whose input format says where its splits are.

use millrun::input::{Planning, Range, Split};
use millrun::{InputFormat, Job, Ready, Result, Task, TextLines};

/// A split for each file, which is on the host that its name starts with, as in `ash-1`.
struct OnNamedHosts;

impl InputFormat for OnNamedHosts {
    type Record<'a> = &'a [u8];

    fn splits(&self, planning: &Planning) -> Result<Vec<Split>> {
        let splits = planning.files()?.into_iter().map(|file| {
            let name = file.location.path().file_name().unwrap_or_default().to_string_lossy();
            let hosts = name.split('-').take(1).map(String::from).collect();
            let range = Range { start: 0, len: file.len, file: Some(file) };
            Split { hosts, ..Split::new(vec![range]) }
        });
        Ok(splits.collect())
    }

    fn read(
        &self,
        range: &Range,
        task: &Task,
        each: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        TextLines.read(range, task, each)
    }
}

pub fn job() -> Ready {
    Job::new("located").read(OnNamedHosts).map_only_with(
        crate::gate::pass,
        |(), line, out| {
            out.line(line);
            Ok(())
        },
        |(), _| Ok(()),
    )
}
