//! The names and types of an output's columns, as `millrun.output.columns` spells them.

use std::fmt;
use std::str::FromStr;

use serde::Deserialize;

/// Parquet's sixteen-byte decimals hold this many digits.
pub(super) const MAX_PRECISION: u8 = 38;
pub(super) const MAX_DEPTH: usize = 32;

/// The columns of a job's output. Parquet needs them before the first record, so that all parts,
/// even empty ones, have one schema.
///
/// ```
/// use millrun::tables::Columns;
///
/// #[derive(serde::Deserialize)]
/// struct Page {
///     url: String,
///     rank: Option<f64>,
///     links: Vec<String>,
/// }
///
/// assert_eq!(Columns::of::<Page>(), "url, rank:double, links:list<string>".parse()?);
/// # Ok::<(), String>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Columns {
    pub(super) names: Vec<String>,
    pub(super) kinds: Vec<Kind>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Scalar(Scalar),
    List(Box<Kind>),
    Map(Scalar, Box<Kind>),
    Struct(Columns),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scalar {
    String,
    Bool,
    Int32,
    Int64,
    Uint64,
    Float,
    Double,
    Date,
    /// An instant.
    Timestamp,
    /// A date and a time in no zone.
    Datetime,
    Binary,
    Decimal {
        precision: u8,
        scale: u8,
    },
}

const SCALARS: [(&str, Scalar); 11] = [
    ("string", Scalar::String),
    ("bool", Scalar::Bool),
    ("int32", Scalar::Int32),
    ("int64", Scalar::Int64),
    ("uint64", Scalar::Uint64),
    ("float", Scalar::Float),
    ("double", Scalar::Double),
    ("date", Scalar::Date),
    ("timestamp", Scalar::Timestamp),
    ("datetime", Scalar::Datetime),
    ("binary", Scalar::Binary),
];

const MARKS: [char; 7] = [',', ':', '<', '>', '(', ')', '"'];

impl Columns {
    /// A column for each field of the struct `T`.
    ///
    /// Panics unless the fields are numbers, Booleans, strings, bytes, enums without data, or
    /// options, lists, maps and structs of these. Spell any other columns out, and parse them.
    #[track_caller]
    pub fn of<'a, T: Deserialize<'a>>() -> Self {
        match super::trace::columns_of::<T>() {
            Ok(columns) => columns,
            Err(cause) => panic!(
                "cannot tell the columns of {}: {cause}\n\
                 help: spell them out, as in \"day:date,cents:int64\"",
                std::any::type_name::<T>()
            ),
        }
    }
}

impl FromStr for Columns {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parser = Parser(text);
        let columns = parser.columns(0).and_then(|it| parser.expect_end().map(|()| it));
        columns.map_err(|fault| {
            let scalars = SCALARS.map(|(name, _)| name).join(", ");
            format!(
                "{fault}\nhelp: write NAME:TYPE,NAME:TYPE with the types {scalars}, decimal(P,S), \
                 list<TYPE>, map<TYPE,TYPE> and struct<NAME:TYPE,...>"
            )
        })
    }
}

/// The text that is left.
struct Parser<'a>(&'a str);

impl<'a> Parser<'a> {
    fn takes(&mut self, mark: char) -> bool {
        self.0.trim_start().strip_prefix(mark).inspect(|&rest| self.0 = rest).is_some()
    }

    fn expect(&mut self, mark: char) -> Result<(), String> {
        self.takes(mark).then_some(()).ok_or_else(|| format!("{mark} is missing at {:?}", self.0))
    }

    fn expect_end(&self) -> Result<(), String> {
        self.0.trim().is_empty().then_some(()).ok_or_else(|| format!("{:?} is left over", self.0))
    }

    fn word(&mut self) -> &'a str {
        let (word, rest) = self.0.split_at(self.0.find(MARKS).unwrap_or(self.0.len()));
        self.0 = rest;
        word.trim()
    }

    /// As it is or, if it has a mark, as a JSON string.
    fn name(&mut self) -> Result<String, String> {
        if !self.0.trim_start().starts_with('"') {
            let name = Some(self.word()).filter(|name| !name.is_empty());
            return Ok(name.ok_or("a column has no name")?.into());
        }
        let mut strings = serde_json::Deserializer::from_str(self.0).into_iter();
        let name = strings.next().and_then(Result::ok).ok_or("a name's quotes are not closed")?;
        self.0 = &self.0[strings.byte_offset()..];
        Ok(name)
    }

    fn columns(&mut self, depth: usize) -> Result<Columns, String> {
        let mut columns = Columns { names: Vec::new(), kinds: Vec::new() };
        loop {
            let name = self.name()?;
            if columns.names.contains(&name) {
                return Err(format!("two columns are named {name:?}"));
            }
            columns.names.push(name);
            let kind = self.takes(':').then(|| self.kind(depth + 1)).transpose()?;
            columns.kinds.push(kind.unwrap_or(Kind::Scalar(Scalar::String)));
            if !self.takes(',') {
                return Ok(columns);
            }
        }
    }

    fn kind(&mut self, depth: usize) -> Result<Kind, String> {
        let word = self.word().to_ascii_lowercase();
        if depth > MAX_DEPTH {
            return Err("the types are nested too deeply".into());
        }
        if !matches!(&*word, "list" | "map" | "struct") {
            return self.scalar(&word).map(Kind::Scalar);
        }
        self.expect('<')?;
        let kind = match &*word {
            "list" => Kind::List(self.kind(depth + 1)?.into()),
            "map" => {
                let key = self.word().to_ascii_lowercase();
                let key = self.scalar(&key)?;
                self.expect(',')?;
                Kind::Map(key, self.kind(depth + 1)?.into())
            }
            _ => Kind::Struct(self.columns(depth)?),
        };
        self.expect('>').map(|()| kind)
    }

    fn scalar(&mut self, word: &str) -> Result<Scalar, String> {
        if word != "decimal" {
            let found = SCALARS.iter().find(|(name, _)| *name == word);
            return found.map(|&(_, it)| it).ok_or_else(|| format!("there is no type {word:?}"));
        }
        let mut number = |before| self.expect(before).map(|()| self.word().parse().ok());
        match (number('(')?, number(',')?) {
            (Some(precision @ 1..=MAX_PRECISION), Some(scale)) if scale <= precision => {
                self.expect(')').map(|()| Scalar::Decimal { precision, scale })
            }
            _ => Err(format!("a decimal has 1 to {MAX_PRECISION} digits, and no more decimals")),
        }
    }
}

impl fmt::Display for Columns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (name, kind)) in self.names.iter().zip(&self.kinds).enumerate() {
            f.write_str(if index > 0 { "," } else { "" })?;
            match name.is_empty() || name.contains(MARKS) || name.trim() != name {
                true => write!(f, "{}:{kind}", serde_json::Value::from(&**name))?,
                false => write!(f, "{name}:{kind}")?,
            }
        }
        Ok(())
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(scalar) => scalar.fmt(f),
            Self::List(item) => write!(f, "list<{item}>"),
            Self::Map(key, value) => write!(f, "map<{key},{value}>"),
            Self::Struct(columns) => write!(f, "struct<{columns}>"),
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Self::Decimal { precision, scale } = self {
            return write!(f, "decimal({precision},{scale})");
        }
        SCALARS.iter().filter(|(_, it)| it == self).try_for_each(|(name, _)| f.write_str(name))
    }
}
