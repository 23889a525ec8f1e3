//! Hides the settings that look like secrets from whoever views a job.

use std::sync::LazyLock;

use millrun::model::Settings;
use regex::Regex;

const MASK: &str = "********";

const WORDS: &str = "secret|passw(or)?d|passphrase|pwd|token|credential|authorization|\
                     (access|account|api|private|encryption|license)[._-]?key";

static SECRET_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"{WORDS}|(^|[._-])(pass|auth)$")));

/// A variable, a URL or a command line that holds one.
static SECRET_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(r#"({WORDS})[\w.-]*["']?\s*[=:]|-({WORDS})\s|://[^/@\s]*:[^/@\s]*@"#))
});

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?i){text}")).expect("the pattern is valid")
}

pub fn masked(settings: &Settings) -> Settings {
    let mut shown = Settings::default();
    for (name, value) in settings.iter() {
        let is_secret = SECRET_NAME.is_match(name) || SECRET_VALUE.is_match(value);
        shown.set(name, if is_secret { MASK } else { value });
    }
    shown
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
            ("db.url", "postgres://app:hunter2@db/sales", true),
            ("stream.map.streamprocessor", "load.py --password hunter2", true),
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
}
