<?xml version="1.0" encoding="UTF-8"?>
<!-- Adds Hadoop's example jobs to the release that the parent names. Nothing is built from this file. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>millrun</groupId>
    <artifactId>reference-hadoop</artifactId>
    <version>0</version>
  </parent>
  <artifactId>reference-hadoop-examples</artifactId>

  <dependencies>
    <dependency>
      <groupId>org.apache.hadoop</groupId>
      <artifactId>hadoop-mapreduce-examples</artifactId>
      <version>${hadoop.version}</version>
    </dependency>
  </dependencies>
</project>
