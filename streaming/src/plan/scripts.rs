//! Finds the words in a command that name a program or an interpreter's script.

use std::ops::Range;

use crate::child::word_ranges;

const SHELLS: &[&str] = &["sh", "bash", "dash", "ksh", "zsh"];

/// Their first operand is a script.
const INTERPRETERS: &[&str] = &[
    "python", "pypy", "perl", "ruby", "node", "nodejs", "php", "lua", "luajit", "Rscript", "julia",
    "tclsh", "groovy", "scala", "mono",
];

/// Each with the option that a script follows.
const SCRIPT_OPTIONS: &[(&str, &str)] = &[
    ("awk", "-f"),
    ("gawk", "-f"),
    ("mawk", "-f"),
    ("sed", "-f"),
    ("jq", "-f"),
    ("R", "-f"),
    ("java", "-jar"),
];

/// Where the words are, from the left. The first is the command's own program.
pub fn script_words(command: &[u8]) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    search(command, 0..command.len(), &mut found);
    found
}

fn search(command: &[u8], within: Range<usize>, found: &mut Vec<Range<usize>>) {
    let words = word_ranges(&command[within.clone()]).into_iter();
    let mut words = words.map(|word| within.start + word.start..within.start + word.end);
    let text = |word: &Range<usize>| str::from_utf8(&command[word.clone()]).unwrap_or_default();
    let is_operand =
        |word: &Range<usize>| !text(word).starts_with('-') && !text(word).contains('=');

    let mut next_program = words.find(|word| within.start == 0 || is_operand(word));
    while let Some(program) = next_program.take() {
        let name = text(&program).rsplit('/').next().unwrap_or_default();
        let name = name.trim_end_matches(|c: char| c == '.' || c.is_ascii_digit());
        found.push(program);
        if name == "env" {
            next_program = words.find(is_operand);
        } else if let Some((_, option)) = SCRIPT_OPTIONS.iter().find(|(known, _)| *known == name) {
            while words.any(|word| text(&word) == *option) {
                found.extend(words.next());
            }
        } else if SHELLS.contains(&name) || INTERPRETERS.contains(&name) {
            let mut option = "";
            let operand = words.find(|word| {
                option = if text(word).starts_with('-') { text(word) } else { option };
                !text(word).starts_with('-')
            });
            match operand {
                Some(code) if SHELLS.contains(&name) && option.ends_with('c') => {
                    let mut start = code.start;
                    for part in command[code].split(|byte| b"|;&()\n".contains(byte)) {
                        search(command, start..start + part.len(), found);
                        start += part.len() + 1;
                    }
                }
                script => found.extend(script),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scripts_are_told_from_other_arguments() {
        for (command, expected) in [
            ("./map.py data.txt", &["./map.py"][..]),
            ("grep map.py", &["grep"]),
            ("/usr/bin/python3.12 -u job/map.py b.py", &["/usr/bin/python3.12", "job/map.py"]),
            ("env A=1 awk -F, -f a.awk -f b.awk c", &["env", "awk", "a.awk", "b.awk"]),
            ("sh -ex wrap.sh python3 job.py", &["sh", "wrap.sh"]),
            ("bash -c 'A=1 perl a.pl x|./b && c'", &["bash", "perl", "a.pl", "./b", "c"]),
            ("", &[]),
        ] {
            let words = script_words(command.as_bytes()).into_iter();
            assert_eq!(words.map(|word| &command[word]).collect::<Vec<_>>(), expected);
        }
    }
}
