//! Permissions as text.

const STICKY: u32 = 0o1000;

/// As in `rwxr-xr-t`.
pub fn symbols(mode: u32) -> String {
    let symbol = |(at, letter)| match (at == 8 && mode & STICKY != 0, mode & (0o400_u32 >> at) != 0)
    {
        (true, true) => 't',
        (true, false) => 'T',
        (false, true) => letter,
        (false, false) => '-',
    };
    "rwxrwxrwx".chars().enumerate().map(symbol).collect()
}

/// `mode` after a change such as `644` or `u+x,go=rX`. `None` if that is malformed.
pub fn apply(change: &str, mode: u32, is_dir: bool) -> Option<u32> {
    if let Ok(octal) = u32::from_str_radix(change, 8) {
        return (change.len() >= 3 && octal <= 0o1777).then_some(octal);
    }
    let is_searchable = is_dir || mode & 0o111 != 0;
    change.split(',').try_fold(mode, |mode, clause| {
        let (whom, rest) = clause.split_at(clause.find(['+', '-', '='])?);
        let (operator, letters) = rest.split_at(1);
        let mask = bits_of(if whom.is_empty() { "a" } else { whom }, |letter| match letter {
            'u' => Some(0o700),
            'g' => Some(0o070),
            'o' => Some(0o007 | STICKY),
            'a' => Some(0o777 | STICKY),
            _ => None,
        })?;
        let bits = bits_of(letters, |letter| match letter {
            'r' => Some(0o444),
            'w' => Some(0o222),
            'x' => Some(0o111),
            'X' => Some(if is_searchable { 0o111 } else { 0 }),
            't' => Some(STICKY),
            _ => None,
        })?;
        Some(match operator {
            "+" => mode | (bits & mask),
            "-" => mode & !(bits & mask),
            _ => (mode & !mask) | (bits & mask),
        })
    })
}

fn bits_of(letters: &str, bits: impl Fn(char) -> Option<u32>) -> Option<u32> {
    letters.chars().try_fold(0, |all, letter| Some(all | bits(letter)?))
}
