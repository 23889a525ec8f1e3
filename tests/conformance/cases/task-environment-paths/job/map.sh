#!/bin/sh
cat > /dev/null
for uri in "$mapreduce_map_input_file" "$mapred_input_dir" "$mapred_output_dir" "$mapred_cache_files"; do
    echo "$uri" | sed 's|^file:/.*/|file:/.../|'
done
echo "$map_input_start" "$mapreduce_map_input_length"
echo "${mapreduce_job_id%%_*}" "${mapred_tip_id%%_*}" "${mapred_task_id%%_*}" "${mapred_task_id#*_m_}"
head -n 1 "${mapreduce_job_cache_local_files#file:}"
