#!/bin/sh
# For each offset and line, prints (line, offset) and (the int offset - 7, line).
# Bytes reach awk as numbers and leave it as escapes. The input is shorter than 256 bytes.
printf "$(od -An -v -tu1 | awk '
    function escape(byte) { return sprintf("\\%03o", byte) }
    function take(size,    text) {
        while (size--) text = text escape(bytes[at++])
        return text
    }
    { for (i = 1; i <= NF; i++) bytes[count++] = $i }
    END {
        while (at < count) {
            number = bytes[at + 8] - 7
            offset = take(9)
            line = take(5 + bytes[at + 4])
            sign = escape(number < 0 ? 255 : 0)
            printf "%s", line offset escape(3) sign sign sign escape((number + 256) % 256) line
        }
    }')"
