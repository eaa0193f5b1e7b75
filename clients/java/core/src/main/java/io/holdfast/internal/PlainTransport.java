package io.holdfast.internal;

import io.holdfast.spi.Connection;
import io.holdfast.spi.Deployment;
import io.holdfast.spi.RedisUrl;
import io.holdfast.spi.Transport;
import java.io.IOException;

/** Carries locks where no library's connections will do. */
public final class PlainTransport implements Transport {
  /** Gives the TLS settings for a host. */
  public interface Security {
    Tls of(String host) throws IOException;
  }

  private final Deployment deployment;

  public PlainTransport(Deployment deployment) {
    this.deployment = deployment;
  }

  /** The security counts only if the URL asks for TLS. */
  public static PlainTransport of(RedisUrl url, Security security) {
    if (url.socket() != null) {
      // So that an old Java fails now.
      UnixSocket.addressOf(url.socket());
    }
    return new PlainTransport(url.deployment(address -> open(url, security, address)));
  }

  private static Connection open(RedisUrl url, Security security, String address)
      throws IOException {
    if (address.equals(url.socket())) {
      return PlainConnection.open(address);
    }
    int colon = address.lastIndexOf(':');
    String host = address.substring(0, colon);
    int port = Integer.parseInt(address.substring(colon + 1));
    return PlainConnection.open(host, port, url.usesTls() ? security.of(host) : null);
  }

  @Override
  public Deployment deployment() {
    return deployment;
  }
}
