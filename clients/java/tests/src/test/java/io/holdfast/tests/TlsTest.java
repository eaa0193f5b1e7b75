package io.holdfast.tests;

import static io.holdfast.testing.Server.HOST;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.holdfast.Grant;
import io.holdfast.Holdfast;
import io.holdfast.NamedLock;
import io.holdfast.UnavailableException;
import io.holdfast.jedis.JedisTransport;
import io.holdfast.lettuce.LettuceTransport;
import io.holdfast.spi.Transport;
import io.holdfast.testing.Await;
import io.lettuce.core.ClientOptions;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisURI;
import io.lettuce.core.SslOptions;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.time.Duration;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.HostAndPort;

/** Both certificates are for 127.0.0.1 only. The JVM trusts the public one by default. */
class TlsTest extends Rig {
  private static final String NEW_CERTIFICATE =
      "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout NAME.key"
          + " -out NAME -subj /CN=NAME -addext subjectAltName=IP:127.0.0.1";

  @TempDir static Path files;
  private int port;

  @BeforeAll
  static void makeCertificates() throws Exception {
    for (String name : new String[] {"public", "private"}) {
      var openssl = new ProcessBuilder(NEW_CERTIFICATE.replace("NAME", name).split(" "));
      assertThat(openssl.directory(files.toFile()).start().waitFor()).isZero();
    }
    try (OutputStream out = Files.newOutputStream(files.resolve("store"))) {
      storeOf("public").store(out, "secret".toCharArray());
    }
    System.setProperty("javax.net.ssl.trustStore", files.resolve("store").toString());
    System.setProperty("javax.net.ssl.trustStorePassword", "secret");
    SSLContext.setDefault(contextTrusting("public"));
  }

  private static KeyStore storeOf(String name) throws Exception {
    KeyStore store = KeyStore.getInstance(KeyStore.getDefaultType());
    store.load(null, null);
    try (InputStream pem = Files.newInputStream(files.resolve(name))) {
      store.setCertificateEntry(
          name, CertificateFactory.getInstance("X.509").generateCertificate(pem));
    }
    return store;
  }

  private static TrustManagerFactory trusting(String name) throws Exception {
    TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
    trust.init(storeOf(name));
    return trust;
  }

  private static SSLContext contextTrusting(String name) throws Exception {
    SSLContext tls = SSLContext.getInstance("TLS");
    tls.init(null, trusting(name).getTrustManagers(), null);
    return tls;
  }

  private void serve(String name) {
    port = testbed.freePort();
    server =
        testbed.server(
            "tls-port %d\ntls-cert-file \"%s\"\ntls-key-file \"%s.key\"\ntls-auth-clients no"
                .formatted(port, files.resolve(name), files.resolve(name)));
  }

  /** Lettuce's options are set last, as an application may. */
  private Transport pinningPrivate(Library library) throws Exception {
    if (library == Library.LETTUCE) {
      RedisClient redis = closing(RedisClient.create(Library.EVENT_LOOPS, url(HOST)));
      Transport transport = LettuceTransport.of(redis);
      SslOptions tls = SslOptions.builder().trustManager(trusting("private")).build();
      redis.setOptions(ClientOptions.builder().sslOptions(tls).build());
      return transport;
    }
    return jedis(
        DefaultJedisClientConfig.builder()
            .sslSocketFactory(contextTrusting("private").getSocketFactory()));
  }

  private Transport jedis(DefaultJedisClientConfig.Builder config) {
    return JedisTransport.of(
        closing(JedisClients.ofServer(new HostAndPort(HOST, port), config.ssl(true).build())));
  }

  private String url(String host) {
    return "rediss://" + host + ":" + port;
  }

  /** On a busy machine, the first tries may end before the handshake does. */
  private void assertRefuses(Transport transport, String cause) {
    Holdfast client = closing(Holdfast.builder(transport).timeout(Duration.ofMillis(200)).build());
    Await.until(
        "it fails with " + cause,
        () ->
            assertThatThrownBy(client.lock(KEY)::tryAcquire)
                .isInstanceOf(UnavailableException.class)
                .actual()
                .getMessage()
                .contains(cause));
    assertThat(server.calls("lock.acquire")).isZero();
  }

  @OnBoth
  void theApplicationsTrustIsUsedAndAnInterruptStillEndsAWait(Library library) throws Exception {
    serve("private");
    assertRefuses(library.ofUrl(url(HOST)), "cert");
    NamedLock lock = client(pinningPrivate(library)).lock(KEY);
    Grant held = lock.tryAcquire().orElseThrow();
    Task<Grant> waiter = new Task<>(lock::acquire);
    awaitWaiters(1);
    waiter.thread.interrupt();
    assertThatThrownBy(waiter.result::join).hasCauseInstanceOf(InterruptedException.class);
    awaitWaiters(0);
    held.release();
    assertThat(server.exists(KEY)).isFalse();
  }

  @OnBoth
  void aPinKeepsOutWhatTheJvmTrusts(Library library) throws Exception {
    serve("public");
    assertRefuses(pinningPrivate(library), "cert");
  }

  @OnBoth
  void aUrlChecksTheHostName(Library library) {
    serve("public");
    assertRefuses(library.ofUrl(url("localhost")), "localhost found");
    assertThat(client(library.ofUrl(url(HOST))).lock(KEY).tryAcquire()).isPresent();
  }

  @Test
  void theApplicationsCheckOfTheHostIsUsed() {
    serve("public");
    assertRefuses(
        jedis(DefaultJedisClientConfig.builder().hostnameVerifier((host, session) -> false)),
        "hostname verification");
    RedisClient redis = closing(RedisClient.create(Library.EVENT_LOOPS));
    assertRefuses(LettuceTransport.of(redis, RedisURI.create(url("localhost"))), "localhost found");
  }
}
