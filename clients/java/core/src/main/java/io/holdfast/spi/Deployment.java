package io.holdfast.spi;

import static java.util.Objects.requireNonNull;

import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;

/** The servers that a client is given at the start. */
public final class Deployment {
  private final List<Address> seeds;
  private final boolean cluster;
  private final String service;

  private Deployment(List<Address> seeds, boolean cluster, String service) {
    if (seeds.isEmpty()) {
      throw new IllegalArgumentException("at least one address is needed");
    }
    this.seeds = List.copyOf(new LinkedHashSet<>(seeds));
    this.cluster = cluster;
    this.service = service;
  }

  /** One server. */
  public static Deployment server(Address address) {
    return new Deployment(List.of(address), false, null);
  }

  /** Some nodes of one cluster. */
  public static Deployment cluster(List<Address> nodes) {
    return new Deployment(nodes, true, null);
  }

  /** The primary that these Sentinels know by the name {@code service}. */
  public static Deployment sentinel(List<Address> sentinels, String service) {
    return new Deployment(sentinels, false, requireNonNull(service, "service"));
  }

  /** The server, the nodes or the Sentinels. */
  public List<Address> seeds() {
    return seeds;
  }

  public boolean isCluster() {
    return cluster;
  }

  /** Present if the seeds are Sentinels. */
  public Optional<String> service() {
    return Optional.ofNullable(service);
  }
}
