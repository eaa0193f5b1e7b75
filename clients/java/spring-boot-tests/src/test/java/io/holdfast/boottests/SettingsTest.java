package io.holdfast.boottests;

import static io.holdfast.testing.Await.until;
import static io.holdfast.testing.Server.HOST;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.holdfast.Holdfast;
import io.holdfast.NamedLock;
import io.holdfast.testing.Group;
import io.holdfast.testing.Server;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Consumer;
import org.assertj.core.util.Throwables;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.context.ApplicationContext;
import org.springframework.context.support.GenericApplicationContext;
import org.springframework.util.ClassUtils;

/** Each way of giving settings leads the client to the right server, as the right user. */
class SettingsTest extends Rig {
  private static final String[] LOGIN = {".username=app", ".password=p@ss word"};
  private static final String NEW_CERTIFICATE =
      "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key"
          + " -out crt -subj /CN=test -addext subjectAltName=IP:127.0.0.1";

  /** The default user can still do all that the test does, but cannot take a lock. */
  private static Server withUser(Server server) {
    server.call("ACL", "SETUSER", "app", "on", ">p@ss word", "~*", "&*", "+@all");
    server.call("ACL", "SETUSER", "default", "-lock.acquire");
    return server;
  }

  private static void assertLocksOn(Server server, int database, ApplicationContext application) {
    assertThat(application.getBean(Holdfast.class).lock("k").tryAcquire()).isPresent();
    assertThat((String) server.call("INFO", "keyspace")).contains("db" + database + ":keys=1");
    application.getBean(Holdfast.class).breakLock("k");
    application.getBean(Holdfast.class).close();
  }

  private static String addresses(List<Server> servers) {
    return servers.stream().map(it -> HOST + ":" + it.port()).collect(joining(","));
  }

  @ParameterizedTest
  @EnumSource
  void hostUserAndDatabase(Library library) {
    Server server = withUser(testbed.server());
    assertLocksOn(server, 3, start(library, at(server, with(LOGIN, ".database=3"))));
  }

  @ParameterizedTest
  @EnumSource
  void url(Library library) {
    Server server = withUser(testbed.server());
    String url = "redis://app:p%40ss%20word@" + HOST + ":" + server.port() + "/4";
    // Redisson 3's own starter does not read the user from a URL.
    String user = library == Library.REDISSON ? "app" : "ignored";
    assertLocksOn(server, 4, start(library, ".url=" + url, ".username=" + user));
  }

  @Test
  void sentinelsWithAPasswordOfTheirOwn() {
    Group group = testbed.sentinel(1);
    group.nodes().forEach(SettingsTest::withUser);
    Server primary = group.primary("");
    group.sentinels().forEach(it -> it.call("ACL", "SETUSER", "default", "resetpass", ">theirs"));
    String[] properties =
        with(
            LOGIN,
            ".database=2",
            ".sentinel.master=" + group.service(),
            ".sentinel.nodes=" + addresses(group.sentinels()),
            ".sentinel.password=theirs");
    for (Library library : Library.values()) {
      assertLocksOn(primary, 2, start(library, properties));
    }
  }

  @Test
  void cluster() {
    Group group = testbed.cluster(2, 0);
    group.nodes().forEach(SettingsTest::withUser);
    for (Library library : Library.values()) {
      var application = start(library, with(LOGIN, ".cluster.nodes=" + addresses(group.nodes())));
      for (String key : List.of("a", "b", "é{c}x", "{}d", "e{", "}{f}")) {
        application.getBean(Holdfast.class).lock(key).tryAcquire().orElseThrow().release();
      }
      assertLocksOn(group.primary("k"), 0, application);
    }
    for (Server node : group.nodes()) {
      assertThat((String) node.call("INFO", "errorstats")).doesNotContain("MOVED");
    }
  }

  @Test
  void anSslBundle(@TempDir Path files) throws Exception {
    var openssl = new ProcessBuilder(NEW_CERTIFICATE.split(" ")).directory(files.toFile());
    assertThat(openssl.start().waitFor()).isZero();
    Path certificate = files.resolve("crt");
    int port = testbed.freePort();
    Server server =
        testbed.server(
            "tls-port %d\ntls-cert-file \"%s\"\ntls-key-file \"%s\"\ntls-ca-cert-file \"%s\""
                .formatted(port, certificate, files.resolve("key"), certificate));
    String[] bundle = {
      "spring.ssl.bundle.pem.redis.truststore.certificate=file:" + certificate,
      "spring.ssl.bundle.pem.redis.keystore.certificate=file:" + certificate,
      "spring.ssl.bundle.pem.redis.keystore.private-key=file:" + files.resolve("key")
    };
    for (Library library : Library.values()) {
      String[] properties = with(bundle, ".host=" + HOST, ".port=" + port, ".ssl.bundle=redis");
      assertLocksOn(server, 0, start(library, properties));
    }
    String[] own = with(bundle, "holdfast.ssl-bundle=redis");
    String url = "holdfast.url=rediss://%s:" + port;
    assertLocksOn(server, 0, start(Library.LETTUCE, with(own, url.formatted(HOST))));
    String[] misnamed = with(own, url.formatted("localhost"), "holdfast.timeout=500ms");
    NamedLock lock = start(Library.LETTUCE, misnamed).getBean(Holdfast.class).lock("k");
    // On a busy machine, the first tries may end before the handshake does.
    until(
        "the name is refused",
        () ->
            assertThatThrownBy(lock::tryAcquire).actual().getMessage().contains("localhost found"));
  }

  @ParameterizedTest
  @EnumSource
  void aConnectionDetailsBeanAsTestcontainersGives(Library library) throws Exception {
    Server server = testbed.server();
    String ofBoot4 = "org.springframework.boot.data.redis.autoconfigure.DataRedisConnectionDetails";
    String ofBoot3 = "org.springframework.boot.autoconfigure.data.redis.RedisConnectionDetails";
    String name = ClassUtils.isPresent(ofBoot4, null) ? ofBoot4 : ofBoot3;
    Object address =
        Class.forName(name + "$Standalone")
            .getMethod("of", String.class, int.class, int.class)
            .invoke(null, HOST, server.port(), 5);
    var details = detailsBean(Class.forName(name), address);
    assertLocksOn(
        server, 5, start(library, details, ".host=" + HOST, ".port=" + testbed.freePort()));
  }

  private static <T> Consumer<GenericApplicationContext> detailsBean(
      Class<T> type, Object address) {
    InvocationHandler handler =
        (proxy, method, arguments) ->
            method.isDefault()
                ? (method.getName().equals("getStandalone") ? address : null)
                : method.invoke(address, arguments);
    T details =
        type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, handler));
    return context -> context.registerBean(type, () -> details);
  }

  @Test
  void redissonsOwnFile(@TempDir Path files) throws Exception {
    Server server = withUser(testbed.server());
    String yaml =
        "singleServerConfig: {address: '%s', database: 6, username: app, password: p@ss word}";
    Path file = Files.writeString(files.resolve("redisson.yaml"), yaml.formatted(server.url()));
    assertLocksOn(server, 6, start(Library.REDISSON, "spring.redis.redisson.file=file:" + file));
  }

  @ParameterizedTest
  @EnumSource(names = {"LETTUCE", "JEDIS"})
  void theServerMayBeDownAtTheStart(Library library) {
    var application = start(library, ".host=" + HOST, ".port=" + testbed.freePort());
    assertThat(application.getBean(Holdfast.class).heldCount()).isZero();
  }

  @ParameterizedTest
  @CsvSource({
    "holdfast.take=middle, holdfast.take",
    "holdfast.password=secret, need holdfast.url",
    "holdfast.url=http://:secret@127.0.0.1:1, holdfast.url: the URL must start with"
  })
  void aBadPropertyIsNamedAndNoPasswordShown(String property, String problem) {
    assertThatThrownBy(() -> start(Library.LETTUCE, property).getBean(Holdfast.class))
        .hasStackTraceContaining(problem)
        .satisfies(
            failure -> assertThat(Throwables.getStackTrace(failure)).doesNotContain("secret"));
  }
}
