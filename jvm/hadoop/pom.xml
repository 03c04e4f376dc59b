<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.shoal</groupId>
    <artifactId>shoal-jvm</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>shoal-hadoop</artifactId>
  <description>What the plugins for MapReduce and Tez both need of Hadoop.</description>

  <dependencies>
    <dependency>
      <groupId>io.shoal</groupId>
      <artifactId>shoal-client</artifactId>
      <version>${project.version}</version>
    </dependency>
    <!-- Hadoop ships neither. Their classes keep their names, by which native code finds them. -->
    <dependency>
      <groupId>at.yawk.lz4</groupId>
      <artifactId>lz4-java</artifactId>
      <version>1.14.1</version>
    </dependency>
    <dependency>
      <groupId>com.github.luben</groupId>
      <artifactId>zstd-jni</artifactId>
      <version>1.5.7-4</version>
    </dependency>
    <dependency>
      <groupId>org.apache.hadoop</groupId>
      <artifactId>hadoop-common</artifactId>
      <version>3.3.0</version>
      <scope>provided</scope>
      <exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>
    </dependency>
  </dependencies>
</project>
