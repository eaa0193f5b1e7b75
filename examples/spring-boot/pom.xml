<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>org.springframework.boot</groupId>
    <artifactId>spring-boot-starter-parent</artifactId>
    <version>4.2.1</version>
    <relativePath/>
  </parent>
  <groupId>example</groupId>
  <artifactId>jobs</artifactId>
  <version>1</version>

  <properties>
    <holdfast.version>0.3.0</holdfast.version>
    <!-- Where `make jars` puts the jars. -->
    <holdfast.repository>${project.baseUri}../../dist/maven</holdfast.repository>
  </properties>

  <repositories>
    <repository>
      <id>holdfast</id>
      <url>${holdfast.repository}</url>
    </repository>
  </repositories>

  <dependencies>
    <dependency>
      <groupId>org.redisson</groupId>
      <artifactId>redisson-spring-boot-starter</artifactId>
      <version>4.8.0</version>
    </dependency>
    <dependency>
      <groupId>org.springframework.integration</groupId>
      <artifactId>spring-integration-redis</artifactId>
    </dependency>
    <dependency>
      <groupId>net.javacrumbs.shedlock</groupId>
      <artifactId>shedlock-spring</artifactId>
      <version>7.10.1</version>
    </dependency>
    <dependency>
      <groupId>net.javacrumbs.shedlock</groupId>
      <artifactId>shedlock-provider-redis-spring</artifactId>
      <version>7.10.1</version>
    </dependency>

    <!-- The only change for Holdfast. -->
    <dependency>
      <groupId>io.holdfast</groupId>
      <artifactId>holdfast-spring-boot-starter</artifactId>
      <version>${holdfast.version}</version>
    </dependency>
  </dependencies>

  <build>
    <finalName>jobs</finalName>
    <plugins>
      <plugin>
        <groupId>org.springframework.boot</groupId>
        <artifactId>spring-boot-maven-plugin</artifactId>
      </plugin>
    </plugins>
  </build>
</project>
