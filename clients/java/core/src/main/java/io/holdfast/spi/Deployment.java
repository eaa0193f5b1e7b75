package io.holdfast.spi;

import java.io.IOException;
import java.util.LinkedHashSet;
import java.util.List;

/** Where a client starts, and how it connects. An address is HOST:PORT, or a socket's path. */
public final class Deployment {
  /** Opens a connection with TLS, the login and the database applied. It may block for long. */
  public interface Dialer {
    Connection open(String address) throws IOException;
  }

  /** The server, some nodes of the cluster, or the Sentinels. */
  public final List<String> seeds;

  /** Whether the seeds are known to be a cluster's. A single server may turn out to be one. */
  public final boolean isCluster;

  public final Dialer servers;

  /** What the Sentinels call the primary. This and {@link #sentinels} are null without them. */
  public final String service;

  public final Dialer sentinels;

  public Deployment(List<String> seeds, boolean isCluster, Dialer servers) {
    this(seeds, isCluster, servers, null, null);
  }

  public Deployment(List<String> seeds, Dialer sentinels, String service, Dialer primary) {
    this(seeds, false, primary, service, sentinels);
    if (service == null) {
      throw new IllegalArgumentException("Sentinels need the name of their primary");
    }
  }

  private Deployment(
      List<String> seeds, boolean isCluster, Dialer servers, String service, Dialer sentinels) {
    if (seeds.isEmpty()) {
      throw new IllegalArgumentException("at least one address is needed");
    }
    this.seeds = List.copyOf(new LinkedHashSet<>(seeds));
    this.isCluster = isCluster;
    this.servers = servers;
    this.service = service;
    this.sentinels = sentinels;
  }
}
