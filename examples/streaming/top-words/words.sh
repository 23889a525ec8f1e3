#!/bin/sh
# Prints WORD<TAB>1 for each word between white space, in lower case.
LC_ALL=C exec awk '{ gsub(/[\r\f]/, " "); for (i = 1; i <= NF; i++) print tolower($i) "\t1" }'
