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
import io.lettuce.core.ClientOptions;
import io.lettuce.core.RedisClient;
import io.lettuce.core.SslOptions;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.time.Duration;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.HostAndPort;

class TlsTest extends Rig {
  private static final String NEW_CERTIFICATE =
      "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key"
          + " -out certificate -subj /CN=test -addext subjectAltName=IP:127.0.0.1";

  @TempDir Path files;
  private int port;

  @BeforeEach
  void startTlsServer() throws Exception {
    Process openssl =
        new ProcessBuilder(NEW_CERTIFICATE.split(" ")).directory(files.toFile()).start();
    assertThat(openssl.waitFor()).isZero();
    port = testbed.freePort();
    server =
        testbed.server(
            "tls-port %d\ntls-cert-file \"%s\"\ntls-key-file \"%s\"\ntls-auth-clients no"
                .formatted(port, files.resolve("certificate"), files.resolve("key")));
  }

  private Transport trusting(Library library) throws Exception {
    KeyStore store = KeyStore.getInstance(KeyStore.getDefaultType());
    store.load(null, null);
    try (InputStream pem = Files.newInputStream(files.resolve("certificate"))) {
      store.setCertificateEntry(
          "server", CertificateFactory.getInstance("X.509").generateCertificate(pem));
    }
    TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
    trust.init(store);
    if (library == Library.LETTUCE) {
      RedisClient redis = closing(RedisClient.create(Library.EVENT_LOOPS, url()));
      SslOptions tls = SslOptions.builder().trustManager(trust).build();
      redis.setOptions(ClientOptions.builder().sslOptions(tls).build());
      return LettuceTransport.of(redis);
    }
    SSLContext tls = SSLContext.getInstance("TLS");
    tls.init(null, trust.getTrustManagers(), null);
    var config =
        DefaultJedisClientConfig.builder().ssl(true).sslSocketFactory(tls.getSocketFactory());
    return JedisTransport.of(
        closing(JedisClients.ofServer(new HostAndPort(HOST, port), config.build())));
  }

  private String url() {
    return "rediss://" + HOST + ":" + port;
  }

  @OnBoth
  void theApplicationsTrustIsUsedAndAnInterruptStillEndsAWait(Library library) throws Exception {
    NamedLock lock = client(trusting(library)).lock(KEY);
    Grant held = lock.acquire();
    Task<Grant> waiter = new Task<>(lock::acquire);
    awaitWaiters(1);
    waiter.thread.interrupt();
    assertThatThrownBy(waiter.result::join).hasCauseInstanceOf(InterruptedException.class);
    awaitWaiters(0);
    held.release();
    assertThat(server.exists(KEY)).isFalse();
  }

  @OnBoth
  void aUrlTrustsNoUnknownCertificate(Library library) {
    Transport transport =
        library == Library.LETTUCE ? LettuceTransport.ofUrl(url()) : JedisTransport.ofUrl(url());
    Holdfast client = closing(Holdfast.builder(transport).timeout(Duration.ofSeconds(1)).build());
    assertThatThrownBy(client.lock(KEY)::tryAcquire).isInstanceOf(UnavailableException.class);
    assertThat(server.calls("lock.acquire")).isZero();
  }
}
