<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <groupId>io.shoal</groupId>
  <artifactId>shoal-jvm</artifactId>
  <version>0.1.0</version>
  <packaging>pom</packaging>
  <description>Shoal's Java client, and its plugins for engines.</description>

  <licenses><license><name>Apache-2.0</name></license></licenses>

  <distributionManagement>
    <repository>
      <id>local</id>
      <url>file://${maven.multiModuleProjectDirectory}/target/repository</url>
    </repository>
  </distributionManagement>

  <modules>
    <module>client</module>
    <module>spark</module>
  </modules>

  <properties>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-api</artifactId>
      <version>1.7.30</version>
      <scope>provided</scope>
    </dependency>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <version>6.1.3</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-resources-plugin</artifactId>
        <version>3.5.0</version>
      </plugin>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.16.0</version>
        <configuration>
          <!-- Frgaal is a javac that turns the syntax of Java 17 into classes for Java 8, against Java 8's library. -->
          <compilerId>frgaal</compilerId>
          <source>17</source>
          <target>8</target>
          <compilerArgs>
            <!-- Spark's class files name annotations, and its jars' manifests files, that are left out. -->
            <arg>-Xlint:all,-classfile,-options,-path</arg>
            <arg>-Werror</arg>
          </compilerArgs>
        </configuration>
        <executions>
          <execution>
            <id>default-testCompile</id>
            <configuration><compilerId>javac</compilerId><release>17</release></configuration>
          </execution>
        </executions>
        <dependencies>
          <dependency>
            <groupId>org.frgaal</groupId>
            <artifactId>compiler-maven-plugin</artifactId>
            <version>25.0.0</version>
          </dependency>
        </dependencies>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <version>3.6.1</version>
      </plugin>
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <version>3.5.1</version>
        <!-- Frgaal also writes classes for later Javas. They differ only in what reflection says of them. -->
        <configuration><excludes><exclude>META-INF/versions/**</exclude></excludes></configuration>
      </plugin>
      <plugin>
        <artifactId>maven-source-plugin</artifactId>
        <version>3.3.1</version>
        <executions><execution><goals><goal>jar-no-fork</goal></goals></execution></executions>
      </plugin>
      <plugin>
        <artifactId>maven-install-plugin</artifactId>
        <version>3.1.4</version>
      </plugin>
      <plugin>
        <artifactId>maven-deploy-plugin</artifactId>
        <version>3.1.4</version>
      </plugin>
      <plugin>
        <groupId>com.diffplug.spotless</groupId>
        <artifactId>spotless-maven-plugin</artifactId>
        <version>3.11.0</version>
        <configuration>
          <java>
            <includes><include>src/**/*.java</include></includes>
            <palantirJavaFormat><version>2.103.0</version></palantirJavaFormat>
          </java>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-checkstyle-plugin</artifactId>
        <version>3.6.0</version>
        <configuration>
          <configLocation>${maven.multiModuleProjectDirectory}/checkstyle.xml</configLocation>
          <sourceDirectories><directory>${project.basedir}/src</directory></sourceDirectories>
          <includeResources>false</includeResources>
          <includeTestResources>false</includeTestResources>
          <consoleOutput>true</consoleOutput>
        </configuration>
        <dependencies>
          <dependency>
            <groupId>com.puppycrawl.tools</groupId>
            <artifactId>checkstyle</artifactId>
            <version>12.3.1</version>
          </dependency>
        </dependencies>
      </plugin>
    </plugins>
  </build>
</project>
