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

  /** The CRC16 of the key, or of what is between its first braces. */
  @Override
  public int slotOf(byte[] key) {
    int open = indexOf('{', key, 0);
    int close = indexOf('}', key, open + 1);
    boolean hasTag = close < key.length && close > open + 1;
    int crc = 0;
    for (int at = hasTag ? open + 1 : 0; at < (hasTag ? close : key.length); at++) {
      crc ^= key[at] << 8;
      for (int bit = 0; bit < 8; bit++) {
        crc = (crc & 0x8000) == 0 ? crc << 1 : (crc << 1) ^ 0x1021;
      }
    }
    return crc & 0x3fff;
  }

  /** Past the end if there is none. */
  private static int indexOf(char wanted, byte[] key, int from) {
    int at = from;
    while (at < key.length && key[at] != wanted) {
      at++;
    }
    return at;
  }
}
