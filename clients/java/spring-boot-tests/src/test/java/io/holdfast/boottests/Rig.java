package io.holdfast.boottests;

import static java.util.stream.Collectors.joining;

import io.holdfast.testing.Server;
import io.holdfast.testing.Testbed;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.springframework.boot.WebApplicationType;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.boot.context.annotation.ImportCandidates;
import org.springframework.context.ApplicationContextInitializer;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.support.GenericApplicationContext;

/** Starts applications, which end with the test. It names no type that only one Boot has. */
abstract class Rig {
  static final String PREFIX = "lock:holdfast:";

  static {
    System.setProperty("org.springframework.boot.logging.LoggingSystem", "none");
  }

  @EnableAutoConfiguration
  static class Application {}

  /** Whether all of Boot's auto-configurations run. They are most of the cost of a start. */
  boolean configuresAll;

  final Testbed testbed = new Testbed();
  private final Deque<ConfigurableApplicationContext> started = new ArrayDeque<>();

  @AfterEach
  void end() {
    started.forEach(ConfigurableApplicationContext::close);
    testbed.close();
  }

  ConfigurableApplicationContext start(Library library, String... properties) {
    return start(library, context -> {}, properties);
  }

  /** A property that starts with a dot is under spring.data.redis. */
  ConfigurableApplicationContext start(
      Library library, Consumer<GenericApplicationContext> beans, String... properties) {
    ApplicationContextInitializer<GenericApplicationContext> initializer = beans::accept;
    SpringApplicationBuilder builder =
        new SpringApplicationBuilder(Application.class)
            .web(WebApplicationType.NONE)
            .registerShutdownHook(false)
            .initializers(initializer)
            .properties("spring.main.banner-mode=off", "spring.main.lazy-initialization=true")
            // So that a setting which is ignored leads to no server, and not to port 6379.
            .properties("spring.data.redis.port=" + testbed.freePort())
            // A busy machine can take seconds to load the classes for the first connection.
            .properties("holdfast.timeout=30s")
            .properties("spring.autoconfigure.exclude=" + excluded(library));
    if (library != Library.REDISSON) {
      builder.properties("spring.data.redis.client-type=" + library);
    }
    for (String property : properties) {
      builder.properties(property.replaceFirst("^\\.", "spring.data.redis."));
    }
    started.push(builder.run());
    return started.peek();
  }

  private String excluded(Library library) {
    return ImportCandidates.load(AutoConfiguration.class, null).getCandidates().stream()
        .filter(
            name ->
                name.startsWith("org.redisson.")
                    ? library != Library.REDISSON
                    : !configuresAll && !name.matches(".*(Redis|Ssl|Holdfast)AutoConfiguration"))
        .collect(joining(","));
  }

  static String[] at(Server server, String... more) {
    return with(more, ".host=" + Server.HOST, ".port=" + server.port());
  }

  static String[] with(String[] properties, String... more) {
    return Stream.concat(Stream.of(properties), Stream.of(more)).toArray(String[]::new);
  }
}
