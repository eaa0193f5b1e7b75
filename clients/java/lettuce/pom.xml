<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.holdfast</groupId>
    <artifactId>holdfast-parent</artifactId>
    <version>0.3.0</version>
  </parent>
  <artifactId>holdfast-lettuce</artifactId>
  <description>Holdfast on the application's Lettuce client</description>

  <dependencies>
    <dependency>
      <groupId>io.holdfast</groupId>
      <artifactId>holdfast-core</artifactId>
    </dependency>
    <dependency>
      <groupId>io.lettuce</groupId>
      <artifactId>lettuce-core</artifactId>
      <scope>provided</scope>
    </dependency>
  </dependencies>
</project>
