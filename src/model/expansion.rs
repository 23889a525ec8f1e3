//! Replaces `${name}` and `${env.NAME}` in settings' values.

use super::Settings;

/// Hadoop's limit, which also ends a loop of references.
const MAX_REPLACEMENTS: usize = 20;

/// A reference to something that is not set stays as it is, for the task or its shell to resolve.
pub fn expand(settings: &Settings) -> Settings {
    let mut expanded = Settings::default();
    for (name, value) in settings.iter() {
        expanded.set(name, expand_value(value, name, settings));
    }
    expanded
}

/// `value`, as it would be if it were that of the setting `name`.
pub fn expand_value(value: &str, name: &str, settings: &Settings) -> String {
    let mut value = value.to_owned();
    for _ in 0..MAX_REPLACEMENTS {
        match replace_first(&value, name, settings) {
            Some(replaced) => value = replaced,
            None => break,
        }
    }
    value
}

fn replace_first(value: &str, own_name: &str, settings: &Settings) -> Option<String> {
    value.match_indices("${").find_map(|(start, _)| {
        let (reference, rest) = value[start + 2..].split_once('}')?;
        let found = match reference.strip_prefix("env.") {
            Some(variable) => from_environment(variable)?,
            None if reference == own_name => return None,
            None => settings.get(reference).map(str::to_owned).or_else(|| of_java(reference))?,
        };
        Some(format!("{}{found}{rest}", &value[..start]))
    })
}

/// The properties of a JVM that commands refer to.
fn of_java(name: &str) -> Option<String> {
    match name {
        "user.name" => Some(crate::sys::user_name()),
        "user.home" => std::env::var("HOME").ok(),
        "user.dir" => Some(std::env::current_dir().ok()?.to_str()?.into()),
        _ => None,
    }
}

/// Takes `NAME`, `NAME-DEFAULT` (if unset) or `NAME:-DEFAULT` (if unset or empty).
fn from_environment(reference: &str) -> Option<String> {
    let Some((name, default)) = reference.split_once('-') else {
        return std::env::var(reference).ok();
    };
    let value = match name.strip_suffix(':') {
        Some(name) => std::env::var(name).ok().filter(|value| !value.is_empty()),
        None => std::env::var(name).ok(),
    };
    Some(value.unwrap_or_else(|| default.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_nest_and_loops_end() {
        let mut settings = Settings::default();
        for (name, value) in [
            ("a", "<${b}> ${unset} ${env.MILLRUN_UNSET:-x}"),
            ("b", "${c}${c}"),
            ("c", "1"),
            ("own", "${own}!"),
            ("ping", "${pong}"),
            ("pong", "${ping}"),
        ] {
            settings.set(name, value);
        }
        let expanded = expand(&settings);
        assert_eq!(expanded.get("a"), Some("<11> ${unset} x"));
        assert_eq!(expanded.get("own"), Some("${own}!"));
        assert_eq!(expanded.get("ping"), Some("${ping}"));
    }
}
