<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.holdfast</groupId>
    <artifactId>holdfast-parent</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>holdfast-tests</artifactId>
  <description>Tests of the core on both transports</description>

  <properties>
    <holdfast.internal>true</holdfast.internal>
    <maven.compiler.release>17</maven.compiler.release>
    <!-- The transports are compiled for the parent's versions, and run on these. -->
    <tested.lettuce>${lettuce.version}</tested.lettuce>
    <tested.jedis>${jedis.version}</tested.jedis>
    <tested.spring-data>3.5.5</tested.spring-data>
    <!-- It must have virtual threads. -->
    <tested.java>${java.home}/bin/java</tested.java>
  </properties>

  <dependencies>
    <dependency>
      <groupId>io.holdfast</groupId>
      <artifactId>holdfast-lettuce</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>io.holdfast</groupId>
      <artifactId>holdfast-jedis</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>io.holdfast</groupId>
      <artifactId>holdfast-testing</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>io.lettuce</groupId>
      <artifactId>lettuce-core</artifactId>
      <version>${tested.lettuce}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>redis.clients</groupId>
      <artifactId>jedis</artifactId>
      <version>${tested.jedis}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.springframework.data</groupId>
      <artifactId>spring-data-redis</artifactId>
      <version>${tested.spring-data}</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <configuration>
          <jvm>${tested.java}</jvm>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
