<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.shoal</groupId>
    <artifactId>shoal-jvm</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>shoal-flink</artifactId>
  <description>Shoal's shuffle service for Apache Flink, with the client inside.</description>

  <properties>
    <engine>flink</engine>
    <!-- The oldest Flink that the jar serves. Only the methods for snapshots differ in newer ones. -->
    <flink.version>1.20.5</flink.version>
  </properties>

  <dependencies>
    <dependency>
      <groupId>io.shoal</groupId>
      <artifactId>shoal-client</artifactId>
      <version>${project.version}</version>
    </dependency>
    <!-- Flink ships lz4-java, but not this. It keeps its package, since its native code is bound to those names. -->
    <dependency>
      <groupId>com.github.luben</groupId>
      <artifactId>zstd-jni</artifactId>
      <version>1.5.7-28</version>
    </dependency>

    <dependency>
      <groupId>org.apache.flink</groupId>
      <artifactId>flink-runtime</artifactId>
      <version>${flink.version}</version>
      <scope>provided</scope>
      <exclusions><exclusion><groupId>org.apache.flink</groupId><artifactId>flink-rpc-akka-loader</artifactId></exclusion></exclusions>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin><artifactId>maven-shade-plugin</artifactId></plugin>
      <plugin><artifactId>maven-antrun-plugin</artifactId></plugin>
    </plugins>
  </build>
</project>
