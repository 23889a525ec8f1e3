#!/bin/sh
awk '{ for (i = 1; i <= NF; i++) print $i "\t" 1 }'
