<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.holdfast</groupId>
    <artifactId>holdfast-parent</artifactId>
    <version>0.3.0</version>
  </parent>
  <artifactId>holdfast-spring-integration</artifactId>
  <description>Spring Integration's LockRegistry on Holdfast</description>

  <properties>
    <maven.compiler.release>17</maven.compiler.release>
    <holdfast.tests-at-once>8</holdfast.tests-at-once>
  </properties>

  <dependencies>
    <dependency>
      <groupId>io.holdfast</groupId>
      <artifactId>holdfast-core</artifactId>
    </dependency>
    <dependency>
      <groupId>org.springframework.integration</groupId>
      <artifactId>spring-integration-core</artifactId>
      <version>7.2.1</version>
      <scope>provided</scope>
    </dependency>
    <dependency>
      <groupId>org.springframework.integration</groupId>
      <artifactId>spring-integration-redis</artifactId>
      <version>7.2.1</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>io.holdfast</groupId>
      <artifactId>holdfast-lettuce</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>io.lettuce</groupId>
      <artifactId>lettuce-core</artifactId>
      <version>7.9.0.RELEASE</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>io.holdfast</groupId>
      <artifactId>holdfast-testing</artifactId>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <configuration>
          <excludes>
            <exclude>**/Spring6Test.java</exclude>
          </excludes>
        </configuration>
        <executions>
          <execution>
            <id>on-spring-integration-6</id>
            <goals>
              <goal>test</goal>
            </goals>
            <configuration>
              <excludes combine.self="override">
                <exclude>**/*Registry*Test.java</exclude>
              </excludes>
              <classpathDependencyExcludes>
                <exclude>org.springframework*:*</exclude>
              </classpathDependencyExcludes>
              <additionalClasspathDependencies>
                <dependency>
                  <groupId>org.springframework.integration</groupId>
                  <artifactId>spring-integration-core</artifactId>
                  <version>6.5.10</version>
                </dependency>
              </additionalClasspathDependencies>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
