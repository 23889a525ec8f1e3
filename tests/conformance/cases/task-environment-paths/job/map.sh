#!/bin/sh
cat > /dev/null
for uri in "$mapreduce_map_input_file" "$mapreduce_input_fileinputformat_inputdir" \
    "$mapreduce_output_fileoutputformat_outputdir" "$mapreduce_job_cache_files"; do
    echo "$uri" | sed 's|^file:/.*/|file:/.../|'
done
echo "$map_input_start" "$mapreduce_map_input_length" "$mapreduce_job_maps"
echo "${mapreduce_job_id%%_*}" "${mapred_tip_id%%_*}" "${mapred_task_id%%_*}" "${mapred_task_id#*_m_}"
head -n 1 "${mapreduce_job_cache_local_files#file:}"
