//! Cuts a command into words as Hadoop does. No shell is involved.

use std::ops::Range;

/// Where each word lies. A blank ends a word outside quotes, and so does every quote mark; a
/// backslash is an ordinary character.
pub fn word_ranges(command: &[u8]) -> Vec<Range<usize>> {
    let is_edge = |at: Option<usize>| at.and_then(|at| command.get(at)).is_none_or(|&b| b == b' ');
    let mut words = Vec::new();
    let mut start = 0;
    while let Some(&first) = command.get(start) {
        let is_quoted = matches!(first, b'\'' | b'"');
        let from = start + usize::from(is_quoted);
        let ends_word = |byte: &u8| if is_quoted { *byte == first } else { b" '\"".contains(byte) };
        let end = from + command[from..].iter().take_while(|byte| !ends_word(byte)).count();
        // Hadoop drops an empty word. One that stands alone was meant, so it is kept.
        let stands_alone = is_quoted && is_edge(start.checked_sub(1)) && is_edge(Some(end + 1));
        if end > from || (stands_alone && end < command.len()) {
            words.push(from..end);
        }
        start = if is_quoted || end == start { end + 1 } else { end };
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(command: &str) -> Vec<&str> {
        word_ranges(command.as_bytes()).into_iter().map(|range| &command[range]).collect()
    }

    #[test]
    fn quotes_group_and_also_end_words() {
        assert_eq!(words(r#" a  'b "c' --d="e f"g\ h"#), ["a", "b \"c", "--d=", "e f", "g\\", "h"]);
        assert_eq!(words("a 'unclosed b"), ["a", "unclosed b"]);
        assert_eq!(words("a '"), ["a"]);
        assert!(words("  ").is_empty());
    }

    #[test]
    fn an_empty_word_is_kept_if_it_stands_alone() {
        assert_eq!(words(r#"tr '' x """#), ["tr", "", "x", ""]);
        assert_eq!(words("a --b='' c"), ["a", "--b=", "c"]);
    }
}
