//! Java class names, which stand for Millrun's built-in equivalents.

use anyhow::{Error, Result, anyhow};

use crate::names::nearest;

/// What to use in place of well-known classes, by a part of their names.
const NEAREST: &[(&str, &str)] = &[
    ("TotalOrder", "use -totalorder"),
    ("BinaryPartitioner", "KeyFieldBasedPartitioner takes byte positions, as in -k1.1,1.4"),
    ("Decreasing", "KeyFieldBasedComparator sorts downwards with the option -r or -nr"),
    ("RegexMapper", "use `grep -o` as the mapper, or `millrun example grep`"),
    ("Multiple", "use -namedoutputs or -folderby"),
    ("Lzo", "convert the files to bzip2, which can be split, or to zstd"),
    ("Avro", "convert the files to JSON lines, which are text"),
    ("Parquet", "use the format `parquet`, whose records are lines of JSON"),
    ("Orc", "convert the files to Parquet, JSON lines or CSV"),
    ("Xml", "use -inputreader 'StreamXmlRecordReader,begin=<tag>,end=</tag>'"),
    ("Sum", "`-reducer aggregate` adds up the values of keys that start with LongValueSum:"),
];

/// The classes that may fill one place in a job, by their simple names.
pub struct Classes<T: 'static> {
    pub place: &'static str,
    pub known: &'static [(&'static str, T)],
}

impl<T: Copy> Classes<T> {
    /// Takes a simple name, or a full one in any of Hadoop's packages.
    pub fn find(&self, class: &str) -> Option<T> {
        let class = class.trim();
        let simple = simple_name(class);
        let is_hadoops = simple == class || class.starts_with("org.apache.hadoop.");
        self.known.iter().find(|(name, _)| is_hadoops && *name == simple).map(|&(_, found)| found)
    }

    pub fn get(&self, class: &str) -> Result<T> {
        self.find(class).ok_or_else(|| self.unknown(class))
    }

    pub fn unknown(&self, class: &str) -> Error {
        let simple = simple_name(class);
        let names: Vec<&str> = self.known.iter().map(|&(name, _)| name).collect();
        let closest = nearest(simple, names.iter().copied(), 3);
        let help = match (closest, NEAREST.iter().find(|(part, _)| simple.contains(part))) {
            (Some(name), _) => format!("the nearest built-in one is {name}"),
            (_, Some((_, advice))) => advice.to_string(),
            _ => format!("the built-in ones are {}", names.join(", ")),
        };
        anyhow!(
            "the {} {class} is a Java class with no built-in equivalent, and Millrun runs no Java\n\
             help: {help}",
            self.place
        )
    }
}

pub fn simple_name(class: &str) -> &str {
    class.rsplit('.').next().unwrap_or(class)
}

/// Whether `text` has the form `package.Class`. `wc.R` and `Map.py` are scripts.
pub fn looks_like_class(text: &str) -> bool {
    let is_identifier = |part: &str| {
        !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '$'))
    };
    let simple = simple_name(text);
    text.contains('.')
        && text.split('.').all(is_identifier)
        && simple.starts_with(char::is_uppercase)
        && simple.contains(char::is_lowercase)
}
