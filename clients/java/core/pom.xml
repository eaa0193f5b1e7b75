<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.holdfast</groupId>
    <artifactId>holdfast-parent</artifactId>
    <version>0.3.0</version>
  </parent>
  <artifactId>holdfast-core</artifactId>
  <description>The Holdfast client. It needs a transport.</description>

  <dependencies>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-api</artifactId>
    </dependency>
  </dependencies>
</project>
