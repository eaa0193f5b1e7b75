package io.holdfast.boottests;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import io.holdfast.Holdfast;
import io.holdfast.testing.Server;
import java.io.File;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.time.Duration;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;

/** An application in a process of its own, which lacks most of what the starter can use. */
class FewLibrariesTest extends Rig {
  private static final String NEVER =
      "org/redisson|springframework/integration|javacrumbs|actuator|-health|micrometer-(core|metrics)";

  @EnableAutoConfiguration
  static class Main {
    public static void main(String[] arguments) throws InterruptedException {
      try (var application = SpringApplication.run(Main.class, arguments)) {
        application.getBean(Holdfast.class).lock("k").acquire().releaseAfter(Duration.ofHours(1));
      }
    }
  }

  @ParameterizedTest
  @CsvSource({
    "redis/clients|io/lettuce|data-redis, holdfast.url",
    "io/lettuce, spring.data.redis.url"
  })
  void itStartsAndLocks(String missing, String property) throws Exception {
    Server server = testbed.server();
    String libraries =
        Stream.of(System.getProperty("java.class.path").split(File.pathSeparator))
            .filter(jar -> !jar.matches(".*(" + NEVER + "|" + missing + ").*\\.jar"))
            .collect(joining(File.pathSeparator));
    String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
    String setting = "--" + property + "=" + server.url();
    Process process =
        new ProcessBuilder(
                java,
                "-XX:+UseSerialGC",
                "-XX:TieredStopAtLevel=1",
                "-cp",
                libraries,
                Main.class.getName(),
                setting,
                "--holdfast.timeout=30s")
            .redirectErrorStream(true)
            .start();
    String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
    assertThat(process.waitFor()).as(output).isZero();
    assertThat(output).doesNotContain("WARN");
    assertThat(server.exists("k")).isTrue();
  }
}
