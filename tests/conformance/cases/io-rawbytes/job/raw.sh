#!/bin/sh
# Bytes reach awk as numbers and leave it as escapes. Every field is shorter than 256 bytes.
printf "$(od -An -v -tu1 | awk -v role="$1" '
    function escape(byte) { return sprintf("\\%03o", byte) }
    function field(backwards,    size, text, i) {
        size = bytes[at + 3]
        for (i = 0; i < size; i++) text = text escape(bytes[at + 4 + (backwards ? size - 1 - i : i)])
        at += 4 + size
        return text
    }
    function emit(text) { printf "%s", "\\000\\000\\000" escape(length(text) / 4) text }
    { for (i = 1; i <= NF; i++) bytes[count++] = $i }
    END {
        while (at < count) {
            key = field(0)
            value = field(role == "reduce")
            if (role == "map") { emit(value "\\011\\012\\000\\377"); emit(key) }
            else { emit(key); emit(value) }
        }
    }')"
