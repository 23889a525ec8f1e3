//! Sends each record to the folder that its first fields name.

use anyhow::{Context, Result, ensure};
use millrun::output::check_name;
use millrun::types::Buffer;
use millrun::{Output, Settings};

use crate::names;
use crate::record::{Sink, Writable, excerpt, put_text};
use crate::separator::Separator;

pub struct Folders {
    /// Whether the first field is the name of an output.
    are_named: bool,
    /// For the fields after that.
    columns: Vec<String>,
    separator: Separator,
    line: Buffer,
}

pub struct Filing<'a, 't>(pub Folders, pub &'a mut Output<'t>);

impl Folders {
    /// None if the job has no folders.
    pub fn of(settings: &Settings, is_map_only: bool) -> Result<Option<Self>> {
        let are_named = settings.flag(names::NAMED_OUTPUTS)? == Some(true);
        let columns = settings.get(names::FOLDER_COLUMNS).into_iter().flat_map(|it| it.split(','));
        let columns: Vec<String> = columns.map(|column| column.trim().into()).collect();
        columns.iter().try_for_each(|column| check_name(column))?;
        let name =
            if is_map_only { names::MAP_OUTPUT_SEPARATOR } else { names::REDUCE_OUTPUT_SEPARATOR };
        let (separator, line) = (Separator::of(settings, name), Buffer::default());
        Ok((are_named || !columns.is_empty()).then_some(Self {
            are_named,
            columns,
            separator,
            line,
        }))
    }
}

impl Sink for Filing<'_, '_> {
    fn put(&mut self, key: Writable, value: Writable) -> Result<()> {
        let Self(Folders { are_named, columns, separator, line }, top) = self;
        line.clear();
        put_text(key, line);
        if !matches!(value, Writable::Null | Writable::Text([])) {
            line.put(separator.bytes());
            put_text(value, line);
        }
        let cut = |text| separator.find(text).map(|at| separator.cut(text, at));
        let mut rest = Some(&line[..]);
        let mut field = || {
            let text = rest.take().with_context(|| {
                format!(
                    "the line {} has too few fields for its folders\n\
                     help: start each line with them, and a tab after each",
                    excerpt(line)
                )
            })?;
            anyhow::Ok(cut(text).map_or(text, |(field, after)| {
                rest = Some(after);
                field
            }))
        };
        let mut out = &mut **top;
        if *are_named && let name @ [_, ..] = field()? {
            out = out.named(&String::from_utf8_lossy(name));
        }
        for column in columns.iter() {
            out = out.by_key(column, field()?);
        }
        ensure!(
            rest.is_some() || columns.is_empty(),
            "the line {} would all go into a folder's name, and leave nothing to write\n\
             help: -folderby takes a line's first fields, not columns of JSON or CSV; have the \
             mapper print the folder's value, a tab and the record",
            excerpt(line)
        );
        let rest = rest.unwrap_or_default();
        match cut(rest) {
            _ if value == Writable::Null => out.write(Writable::Text(rest), value),
            Some((key, value)) => out.emit(key, value),
            None => out.line(rest),
        }
        out.check()?;
        top.check()
    }
}
