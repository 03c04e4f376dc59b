<?xml version="1.0" encoding="UTF-8"?>
<!-- Builds nothing. Each profile lists jars that support/libraries.ts has Maven copy into the tests' cache. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>io.shoal</groupId>
  <artifactId>spark-test-libraries</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <properties>
    <spark>4.3.0</spark>
    <scala>2.13</scala>
    <comet>1.2.0</comet>
  </properties>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <profile>
      <!-- It compiles the jobs for a Java before 17. -->
      <id>compiler</id>
      <dependencies>
        <dependency>
          <groupId>org.frgaal</groupId>
          <artifactId>compiler</artifactId>
          <version>25.0.0</version>
        </dependency>
      </dependencies>
    </profile>

    <profile>
      <!-- The jars of an installation, for -Dspark=VERSION -Dscala=VERSION. -->
      <id>spark</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.spark</groupId>
          <artifactId>spark-sql_${scala}</artifactId>
          <version>${spark}</version>
        </dependency>
      </dependencies>
    </profile>

    <profile>
      <!-- The generators, and Spark's copies of the query texts. -->
      <id>tpc</id>
      <dependencies>
        <dependency>
          <groupId>io.trino.tpch</groupId>
          <artifactId>tpch</artifactId>
          <version>1.2</version>
        </dependency>
        <dependency>
          <groupId>io.trino.tpcds</groupId>
          <artifactId>tpcds</artifactId>
          <version>1.4</version>
        </dependency>
        <dependency>
          <groupId>org.apache.spark</groupId>
          <artifactId>spark-sql_2.13</artifactId>
          <version>4.3.0</version>
          <classifier>tests</classifier>
          <exclusions>
            <exclusion>
              <groupId>*</groupId>
              <artifactId>*</artifactId>
            </exclusion>
          </exclusions>
        </dependency>
      </dependencies>
    </profile>

    <profile>
      <!-- The suites of Spark's core, for -Dspark=VERSION -Dscala=VERSION. The installation supplies Scala and the rest of Spark. -->
      <id>core-suites</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.spark</groupId>
          <artifactId>spark-core_${scala}</artifactId>
          <version>${spark}</version>
          <classifier>tests</classifier>
          <exclusions>
            <exclusion>
              <groupId>*</groupId>
              <artifactId>*</artifactId>
            </exclusion>
          </exclusions>
        </dependency>
        <dependency>
          <groupId>org.scalatest</groupId>
          <artifactId>scalatest_${scala}</artifactId>
          <version>3.2.20</version>
          <exclusions>
            <exclusion>
              <groupId>org.scala-lang</groupId>
              <artifactId>*</artifactId>
            </exclusion>
            <exclusion>
              <groupId>org.scala-lang.modules</groupId>
              <artifactId>*</artifactId>
            </exclusion>
          </exclusions>
        </dependency>
      </dependencies>
    </profile>

    <profile>
      <!-- Apache DataFusion Comet for Spark 4.1, for -Dcomet=VERSION. Its one jar holds all that it needs. -->
      <id>comet</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.datafusion</groupId>
          <artifactId>comet-spark-spark4.1_2.13</artifactId>
          <version>${comet}</version>
          <exclusions>
            <exclusion>
              <groupId>*</groupId>
              <artifactId>*</artifactId>
            </exclusion>
          </exclusions>
        </dependency>
      </dependencies>
    </profile>

    <profile>
      <!-- The suites of Spark SQL, which need those of the core too. -->
      <id>sql-suites</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.spark</groupId>
          <artifactId>spark-catalyst_${scala}</artifactId>
          <version>${spark}</version>
          <classifier>tests</classifier>
          <exclusions>
            <exclusion>
              <groupId>*</groupId>
              <artifactId>*</artifactId>
            </exclusion>
          </exclusions>
        </dependency>
        <dependency>
          <groupId>org.apache.spark</groupId>
          <artifactId>spark-sql_${scala}</artifactId>
          <version>${spark}</version>
          <classifier>tests</classifier>
          <exclusions>
            <exclusion>
              <groupId>*</groupId>
              <artifactId>*</artifactId>
            </exclusion>
          </exclusions>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
