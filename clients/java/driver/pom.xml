<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.holdfast</groupId>
    <artifactId>holdfast-parent</artifactId>
    <version>0.3.0</version>
  </parent>
  <artifactId>holdfast-driver</artifactId>
  <description>The conformance driver</description>

  <properties>
    <holdfast.internal>true</holdfast.internal>
    <maven.compiler.release>17</maven.compiler.release>
    <netty.version>4.1.118.Final</netty.version>
  </properties>

  <dependencies>
    <dependency>
      <groupId>io.holdfast</groupId>
      <artifactId>holdfast-lettuce</artifactId>
    </dependency>
    <dependency>
      <groupId>io.holdfast</groupId>
      <artifactId>holdfast-jedis</artifactId>
    </dependency>
    <dependency>
      <groupId>io.holdfast</groupId>
      <artifactId>holdfast-testing</artifactId>
    </dependency>
    <dependency>
      <groupId>io.lettuce</groupId>
      <artifactId>lettuce-core</artifactId>
    </dependency>
    <!-- For Unix sockets. The version is that of Lettuce's Netty. -->
    <dependency>
      <groupId>io.netty</groupId>
      <artifactId>netty-transport-native-epoll</artifactId>
      <version>${netty.version}</version>
      <classifier>linux-x86_64</classifier>
      <scope>runtime</scope>
    </dependency>
    <dependency>
      <groupId>io.netty</groupId>
      <artifactId>netty-transport-native-epoll</artifactId>
      <version>${netty.version}</version>
      <classifier>linux-aarch_64</classifier>
      <scope>runtime</scope>
    </dependency>
    <dependency>
      <groupId>redis.clients</groupId>
      <artifactId>jedis</artifactId>
    </dependency>
    <dependency>
      <groupId>com.google.code.gson</groupId>
      <artifactId>gson</artifactId>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <scope>runtime</scope>
    </dependency>
  </dependencies>
</project>
