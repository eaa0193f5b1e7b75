package io.holdfast.driver;

import io.lettuce.core.SslOptions;
import io.netty.handler.ssl.JdkSslContext;
import io.netty.handler.ssl.SslProvider;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.security.GeneralSecurityException;
import javax.net.ssl.SSLSocketFactory;

/** The certificates in an order's {@code tls_dir}. */
record TlsFiles(String folder) {
  SslOptions forLettuce() {
    return SslOptions.builder()
        .trustManager(new File(folder, "ca.crt"))
        .keyManager(new File(folder, "node.crt"), new File(folder, "node.key"), null)
        .build();
  }

  /** The JDK cannot read a key from a PEM file, so Lettuce does that. */
  SSLSocketFactory forJedis() {
    try {
      var context = forLettuce().createSslContextBuilder().sslProvider(SslProvider.JDK).build();
      return ((JdkSslContext) context).context().getSocketFactory();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    } catch (GeneralSecurityException e) {
      throw new IllegalArgumentException(e);
    }
  }
}
