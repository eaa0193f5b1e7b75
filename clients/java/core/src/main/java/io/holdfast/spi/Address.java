package io.holdfast.spi;

import static java.util.Objects.requireNonNull;

/** Where a server listens. */
public final class Address {
  private final String host;
  private final int port;

  /** A host and port, or the path of a Unix socket and 0. */
  public Address(String host, int port) {
    this.host = requireNonNull(host, "host");
    this.port = port;
  }

  public String host() {
    return host;
  }

  public int port() {
    return port;
  }

  /** The address that this server means by a host and port. An empty host is its own. */
  public Address sibling(String host, int port) {
    return new Address(host == null || host.isEmpty() ? this.host : host, port);
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Address
        && ((Address) other).port == port
        && ((Address) other).host.equals(host);
  }

  @Override
  public int hashCode() {
    return host.hashCode() * 31 + port;
  }

  @Override
  public String toString() {
    return port == 0 ? host : host + ":" + port;
  }
}
