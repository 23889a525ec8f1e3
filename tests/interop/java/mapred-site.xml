<?xml version="1.0" encoding="UTF-8"?>
<!-- These make tiny jobs quick and keep their scratch files together. None changes a result. -->
<configuration>
  <property><name>mapreduce.client.progressmonitor.pollinterval</name><value>10</value></property>
  <property><name>mapreduce.client.completion.pollinterval</name><value>10</value></property>
  <property><name>mapreduce.task.io.sort.mb</name><value>4</value></property>
  <property><name>mapreduce.jobtracker.staging.root.dir</name><value>${hadoop.tmp.dir}/staging</value></property>
</configuration>
