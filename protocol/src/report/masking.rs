//! Hides the settings that look like secrets from whoever views a job.

use std::sync::LazyLock;

use millrun::model::Settings;
use percent_encoding::percent_decode_str;
use regex::bytes::Regex;

const MASK: &str = "********";

const WORDS: &str = "secret|passw(or)?d|passphrase|pwd|token|credential|authorization|\
                     (access|account|api|private|encryption|license)[._-]?key";

/// These mean a secret only at the end of a name, as in `DB_PASS` and `stripe.key`.
const ENDINGS: &str = "pass|auth|key";

/// Every match of the patterns below has one of these. Compiling them would slow a tiny job.
const HINTS: [&str; 8] = ["secret", "pass", "pwd", "token", "credential", "auth", "key", "@"];

static SECRET_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"{WORDS}|[._-]({ENDINGS})$|^(pass|auth)$")));

/// A variable, a URL or a command line that holds one.
static SECRET_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    let assignment = format!(r#"(({WORDS})[\w.-]*|[a-z0-9]_({ENDINGS}))["']?\s*[=:]"#);
    let option = format!(r"(^|\s)-[\w-]*({WORDS}|pass)[\s=]");
    pattern(&format!(r"{assignment}|{option}|://[^/@\s]*:[^/@\s]*@"))
});

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?i-u){text}")).expect("the pattern is valid")
}

fn matches(pattern: &LazyLock<Regex>, text: &str) -> bool {
    let lower = text.to_ascii_lowercase();
    HINTS.iter().any(|hint| lower.contains(hint)) && pattern.is_match(text.as_bytes())
}

pub fn masked(settings: &Settings) -> Settings {
    let mut shown = Settings::default();
    for (name, value) in settings.iter() {
        // Streaming stores its commands URL-encoded, as Hadoop does.
        let value = match name.ends_with(".streamprocessor") {
            true => percent_decode_str(&value.replace('+', " ")).decode_utf8_lossy().into_owned(),
            false => value.into(),
        };
        let is_secret = matches(&SECRET_NAME, name) || matches(&SECRET_VALUE, &value);
        shown.set(name, if is_secret { MASK } else { &value });
    }
    shown
}

/// A status or a failure may quote a command, in backticks, whose setting is masked.
pub fn mask_quoted_command(text: &mut String) {
    let Some(start) = text.find('`').map(|tick| tick + 1) else { return };
    // A long text may have been cut before the quote's end.
    let is_closed = text.matches('`').count().is_multiple_of(2);
    let end = text.rfind('`').filter(|_| is_closed).unwrap_or(text.len());
    if matches(&SECRET_VALUE, &text[start..end]) {
        text.replace_range(start..end, MASK);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked_by_name_or_by_value() {
        let cases = [
            ("db.Password", "hunter2", true),
            ("my.api_key", "hunter2", true),
            ("ssl.keystore.pass", "hunter2", true),
            ("mapreduce.map.env", "A=1,GITHUB_TOKEN=hunter2", true),
            ("stripe.key", "hunter2", true),
            ("mapreduce.map.env", "DB_PASS=hunter2", true),
            ("stream.map.streamprocessor", "load --db_password hunter2", true),
            ("stream.map.streamprocessor", "sort --key=2", false),
            ("db.url", "postgres://app:hunter2@db/sales", true),
            ("stream.map.streamprocessor", "load.py%20--password%20hunter2", true),
            ("stream.map.streamprocessor", "python3 tokenize.py", false),
            ("mapreduce.map.output.key.field.separator", ",", false),
            ("fs.defaultFS", "hdfs://name:8020/", false),
        ];
        for (name, value, is_secret) in cases {
            let mut settings = Settings::default();
            settings.set(name, value);
            assert_eq!(masked(&settings).get(name), Some(if is_secret { MASK } else { value }));
        }
    }

    #[test]
    fn a_quoted_command_is_masked_only_if_it_holds_a_secret() {
        for (text, shown) in [
            ("the mapper `load --token=x `date`` failed", "the mapper `********` failed"),
            ("running the mapper `load --password hunt", "running the mapper `********"),
            ("bad token: in `cut -f 1`", "bad token: in `cut -f 1`"),
            ("`", "`"),
        ] {
            let mut text = text.to_owned();
            mask_quoted_command(&mut text);
            assert_eq!(text, shown);
        }
    }
}
