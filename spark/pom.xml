<?xml version="1.0" encoding="UTF-8"?>
<!-- `make jars` runs this build. Its properties:
       pennon.build    the CMake build folder, in which the others lie by default
       pennon.natives  what the jar carries for this platform: files.txt, which lists the shared
                       libraries one a line, those libraries, and their licenses/
       pennon.jars     where the jars go
       pennon.output   where Maven's other output goes -->
<project xmlns="http://maven.apache.org/POM/4.0.0"
         xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <groupId>org.pennon</groupId>
  <artifactId>pennon-spark-parent</artifactId>
  <version>${revision}</version>
  <packaging>pom</packaging>
  <name>Pennon for Spark</name>

  <licenses>
    <license>
      <name>Apache-2.0</name>
    </license>
  </licenses>

  <modules>
    <module>connector</module>
    <module>alias</module>
    <module>comet</module>
  </modules>

  <properties>
    <revision>0.1.0</revision>
    <pennon.build>${project.basedir}/../../build/dev</pennon.build>
    <pennon.natives>${pennon.build}/spark/native/lib</pennon.natives>
    <pennon.jars>${pennon.build}/python/pennon/jars</pennon.jars>
    <pennon.output>${pennon.build}/spark/maven</pennon.output>
    <!-- The oldest Spark that the connector runs on. -->
    <spark.version>3.5.10</spark.version>
    <maven.compiler.release>11</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <project.build.outputTimestamp>2026-01-01T00:00:00Z</project.build.outputTimestamp>
  </properties>

  <build>
    <directory>${pennon.output}/${project.artifactId}</directory>
    <finalName>${project.artifactId}</finalName>
    <plugins>
      <plugin>
        <artifactId>maven-resources-plugin</artifactId>
        <version>3.3.1</version>
      </plugin>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.13.0</version>
        <configuration>
          <proc>none</proc>
          <compilerArgs>
            <arg>-Xlint:all</arg>
            <arg>-Werror</arg>
          </compilerArgs>
        </configuration>
      </plugin>
      <plugin>
        <!-- The tests are in tests/spark, where they meet the packaged jars in a real Spark. -->
        <artifactId>maven-surefire-plugin</artifactId>
        <version>3.2.5</version>
        <executions>
          <execution>
            <id>default-test</id>
            <phase>none</phase>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <version>3.4.1</version>
        <configuration>
          <outputDirectory>${pennon.jars}</outputDirectory>
          <archive>
            <addMavenDescriptor>false</addMavenDescriptor>
            <manifest>
              <addDefaultImplementationEntries>true</addDefaultImplementationEntries>
            </manifest>
          </archive>
        </configuration>
      </plugin>
      <plugin>
        <groupId>com.spotify.fmt</groupId>
        <artifactId>fmt-maven-plugin</artifactId>
        <version>2.25</version>
        <configuration>
          <style>aosp</style>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
