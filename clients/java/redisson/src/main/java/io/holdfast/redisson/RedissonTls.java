package io.holdfast.redisson;

import io.holdfast.internal.Tls;
import io.netty.handler.ssl.util.InsecureTrustManagerFactory;
import java.io.IOException;
import java.io.InputStream;
import java.net.URL;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.util.Objects;
import javax.net.ssl.KeyManager;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;
import org.redisson.client.RedisClientConfig;
import org.redisson.config.SslVerificationMode;

/** Reads Redisson's TLS settings. As Redisson does, it reads the stores for each connection. */
final class RedissonTls {
  private RedissonTls() {}

  static Tls of(RedisClientConfig settings, String host) throws IOException {
    try {
      SSLContext context = SSLContext.getInstance("TLS");
      TrustManagerFactory trust = trust(settings);
      context.init(keys(settings), trust == null ? null : trust.getTrustManagers(), null);
      Tls tls = new Tls(context, host, settings.getSslCiphers(), settings.getSslProtocols());
      if (settings.getSslVerificationMode() != SslVerificationMode.STRICT) {
        tls.skipHostCheck();
      }
      return tls;
    } catch (GeneralSecurityException e) {
      throw new IOException(e);
    }
  }

  private static TrustManagerFactory trust(RedisClientConfig settings)
      throws IOException, GeneralSecurityException {
    URL file = settings.getSslTruststore();
    if (settings.getSslVerificationMode() == SslVerificationMode.NONE && file == null) {
      return InsecureTrustManagerFactory.INSTANCE;
    } else if (settings.getSslTrustManagerFactory() != null || file == null) {
      return settings.getSslTrustManagerFactory();
    }
    var trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
    trust.init(load(settings, file, characters(settings.getSslTruststorePassword())));
    return trust;
  }

  private static KeyManager[] keys(RedisClientConfig settings)
      throws IOException, GeneralSecurityException {
    KeyManagerFactory keys = settings.getSslKeyManagerFactory();
    if (keys == null && settings.getSslKeystore() != null) {
      char[] password = characters(settings.getSslKeystorePassword());
      keys = KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
      keys.init(load(settings, settings.getSslKeystore(), password), password);
    }
    return keys == null ? null : keys.getKeyManagers();
  }

  private static KeyStore load(RedisClientConfig settings, URL file, char[] password)
      throws IOException, GeneralSecurityException {
    String type = Objects.toString(settings.getSslKeystoreType(), KeyStore.getDefaultType());
    KeyStore store = KeyStore.getInstance(type);
    try (InputStream bytes = file.openStream()) {
      store.load(bytes, password);
    }
    return store;
  }

  private static char[] characters(String password) {
    return password == null ? null : password.toCharArray();
  }
}
