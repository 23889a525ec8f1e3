# Adds up the counts of each word. A word's lines are next to each other.
BEGIN { FS = "\t" }
# The empty strings make awk compare 1 and 1.0 as text.
NR > 1 && $1 "" != word "" { printf "%s\t%.0f\n", word, total; total = 0 }
{ word = $1; total += $2 }
END { if (NR > 0) printf "%s\t%.0f\n", word, total }
