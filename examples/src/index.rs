//! An inverted index: for each word, the files that have it and how often.

use std::io::Write;

use millrun::input::{InputFile, Range};
use millrun::{
    Context, Emitter, InputFormat, Job, Output, Ready, Result, SortedValues, Task, TextLines,
};

pub fn job() -> Ready {
    Job::new("index")
        .read(NamedLines)
        .map_with(|_| Ok(String::new()), tokenize, |_, _| Ok(()))
        .fold(|total, count| *total += count)
        .total_order()
        .reduce_sorted(list_files)
}

/// Lines of text, each after the path of its file.
struct NamedLines;

impl InputFormat for NamedLines {
    type Record<'a> = (&'a str, &'a [u8]);

    fn can_split(&self, file: &InputFile) -> bool {
        TextLines.can_split(file)
    }

    fn read(
        &self,
        range: &Range,
        task: &Task,
        mut each: impl FnMut(Self::Record<'_>) -> Result<()>,
    ) -> Result<()> {
        let path = range.file.as_ref().context("no file")?.location.to_string();
        let path = path.replace('\\', r"\\").replace('\t', r"\t").replace('\n', r"\n");
        TextLines.read(range, task, |line| each((&path, line)))
    }
}

fn tokenize(
    lower: &mut String,
    (file, line): (&str, &[u8]),
    out: &mut Emitter<(&str, &str), u64>,
) -> Result<()> {
    let line = str::from_utf8(line).ok().context("it is not UTF-8\nhelp: convert it with iconv")?;
    for word in line.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty()) {
        lower.clear();
        lower.extend(word.chars().flat_map(char::to_lowercase));
        out.emit((lower, file), 1);
    }
    Ok(())
}

/// Several maps may have counted in one file, and the sort brings their counts together.
fn list_files(
    word: &str,
    mut counts: SortedValues<&str, &str, u64>,
    out: &mut Output,
) -> Result<()> {
    let (mut list, mut current, mut total) = (Vec::new(), String::new(), 0);
    while let Some((file, count)) = counts.next() {
        if file != current {
            if total > 0 {
                write!(list, "{current}:{total}\t")?;
            }
            file.clone_into(&mut current);
            total = 0;
        }
        total += count;
    }
    write!(list, "{current}:{total}")?;
    out.emit(word, list);
    Ok(())
}
