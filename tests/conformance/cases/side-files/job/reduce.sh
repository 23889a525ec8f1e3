#!/bin/sh
dir=${mapreduce_task_output_dir#file:}
mkdir -p "$dir/side"
tee "$dir/side/copy-$mapreduce_task_partition"
