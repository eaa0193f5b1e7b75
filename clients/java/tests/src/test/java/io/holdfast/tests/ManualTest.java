package io.holdfast.tests;

import static io.holdfast.testing.Server.HOST;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import io.lettuce.core.RedisClient;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.data.redis.connection.RedisStandaloneConfiguration;
import org.springframework.data.redis.connection.jedis.JedisConnectionFactory;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;

/** Compiles and runs the examples of docs/java.md. tests/spring_boot has the one with imports. */
class ManualTest extends Rig {
  private static final Pattern EXAMPLE = Pattern.compile("(?s)```java\n(?!import)(.*?)```");

  /** It has what the examples take for granted. */
  private static final String PROGRAM =
      """
      import io.holdfast.*;
      import io.holdfast.jedis.*;
      import io.holdfast.lettuce.*;
      import io.lettuce.core.RedisClient;
      import java.time.Duration;
      import java.util.*;
      import org.springframework.data.redis.connection.*;
      import org.springframework.data.redis.connection.jedis.*;
      import org.springframework.data.redis.connection.lettuce.*;

      public class Examples {
        interface Store {
          void write(String value, long token);
        }

        public static void run(RedisClient redisClient, LettuceConnectionFactory lettuceConnectionFactory,
            JedisConnectionFactory jedisConnectionFactory, Map<String, Long> written) throws Exception {
          Store store = written::put;
          %s
          onLettuce.close();
          holdfast.close();
        }
      }
      """;

  @Test
  void theExamplesRun(@TempDir Path folder) throws Exception {
    String manual = Files.readString(Path.of("../../../docs/java.md"));
    String examples = EXAMPLE.matcher(manual).results().map(it -> it.group(1)).collect(joining());
    Path source = Files.writeString(folder.resolve("Examples.java"), PROGRAM.formatted(examples));
    assertThat(
            ToolProvider.getSystemJavaCompiler()
                .run(null, null, null, "-proc:none", source.toString()))
        .isZero();

    RedisClient redis = closing(RedisClient.create(Library.EVENT_LOOPS, server.url()));
    RedisStandaloneConfiguration spring = new RedisStandaloneConfiguration(HOST, server.port());
    Application application = new Application(this);
    LettuceConnectionFactory lettuce = application.lettuceFactory(spring);
    JedisConnectionFactory jedis = application.started(new JedisConnectionFactory(spring));
    Map<String, Long> written = new LinkedHashMap<>();
    closing(new URLClassLoader(new URL[] {folder.toUri().toURL()}))
        .loadClass("Examples")
        .getMethod("run", RedisClient.class, lettuce.getClass(), jedis.getClass(), Map.class)
        .invoke(null, redis, lettuce, jedis, written);

    assertThat(written.keySet()).containsExactly("paid", "sent");
    assertThat(List.copyOf(written.values())).isSorted().doesNotHaveDuplicates();
    assertThat(server.call("KEYS", "*")).isEqualTo(List.of());
  }
}
