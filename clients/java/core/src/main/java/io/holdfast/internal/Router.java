package io.holdfast.internal;

import static java.util.Objects.requireNonNull;

import io.holdfast.spi.Address;
import io.holdfast.spi.Channel;
import io.holdfast.spi.Deployment;
import io.holdfast.spi.ErrorReply;
import io.holdfast.spi.Transport;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Finds the server that has a key, and a connection to it.
 *
 * <p>The libraries' own routing does not fit a lock. It resends unseen, lets one silent Sentinel
 * use up all the time, and cannot keep WAIT or a binding on the connection of a grant.
 */
public final class Router {
  private final Transport transport;
  private final Deployment deployment;
  private final Threads threads;
  private final Routes routes;
  private final Map<Address, Pool> pools = new ConcurrentHashMap<>();
  private volatile boolean closed;

  public Router(Transport transport, Threads threads) {
    this.transport = transport;
    this.deployment = transport.deployment();
    this.threads = threads;
    this.routes = new Routes(deployment);
    var unused = threads.everySecond(() -> pools.values().forEach(Pool::closeOld));
  }

  /** A connection to the server that most likely has the key. */
  public Link linkFor(String key, long timeout, Use use) throws IOException, InterruptedException {
    if (deployment.service().isPresent()) {
      return linkToPrimary(timeout, use);
    }
    if (routes.needsMap()) {
      routes.setMap(checkedMap(routes.nodeFor(key), timeout));
    }
    return linkTo(routes.nodeFor(key), timeout, use);
  }

  public Link linkTo(Address node, long timeout, Use use) throws IOException, InterruptedException {
    return borrow(node, timeout, use, () -> {});
  }

  /** Whether the Sentinels, if there are any, now name another primary than this node. */
  public boolean isReplaced(Address node, long timeout) throws InterruptedException {
    try {
      return deployment.service().isPresent() && !askSentinels(timeout).equals(node);
    } catch (IOException noneAnswers) {
      return false;
    }
  }

  public void slotMoved(String key, Address to) {
    routes.slotMoved(key, to);
  }

  /** Behind one address, the idle connections may all lead to the same wrong server. */
  public void distrust(Address node) {
    pool(node).closeIdle();
    routes.distrust(node);
  }

  public void checkNotClosed() {
    if (closed) {
      throw new IllegalStateException("the Holdfast client is closed");
    }
  }

  public void close() {
    closed = true;
    // In the other order, Lettuce would warn of each connection that is still closing.
    transport.close();
    pools.values().forEach(Pool::close);
  }

  private Pool pool(Address node) {
    Pool pool = pools.computeIfAbsent(node, n -> new Pool(n, this::connect, threads));
    if (closed) {
      pool.close();
    }
    return pool;
  }

  private Channel connect(Address node) throws IOException {
    boolean isSentinel = deployment.service().isPresent() && deployment.seeds().contains(node);
    return isSentinel ? transport.connectToSentinel(node) : transport.connect(node);
  }

  private Link borrow(Address node, long timeout, Use use, Pool.Precondition beforeOpening)
      throws IOException, InterruptedException {
    checkNotClosed();
    try {
      return pool(node).borrow(timeout, use, beforeOpening);
    } catch (IOException e) {
      distrust(node);
      throw e instanceof ErrorReply ? e : new IOException(node + ": " + e.getMessage(), e);
    }
  }

  /** Asks again before each new connection, because Sentinel tells of a failover by closing. */
  private Link linkToPrimary(long timeout, Use use) throws IOException, InterruptedException {
    Address known = routes.primary();
    if (known == null) {
      return linkTo(askSentinels(timeout), timeout, use);
    }
    return borrow(
        known,
        timeout,
        use,
        () -> {
          if (isReplaced(known, timeout)) {
            throw new IOException("it is no longer the primary");
          }
        });
  }

  /** Each Sentinel gets only its share of the time. */
  private Address askSentinels(long timeout) throws IOException, InterruptedException {
    List<Address> sentinels = routes.contacts();
    IOException failure = null;
    for (Address sentinel : sentinels) {
      try {
        Address primary = askSentinel(sentinel, timeout / sentinels.size());
        routes.setPrimary(primary);
        return primary;
      } catch (IOException e) {
        distrust(sentinel);
        failure = e;
      }
    }
    throw requireNonNull(failure);
  }

  private Address askSentinel(Address sentinel, long timeout)
      throws IOException, InterruptedException {
    String service = deployment.service().orElseThrow();
    Link link = linkTo(sentinel, timeout, Use.PROMPT);
    try {
      Object named = link.query(timeout, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", service);
      if (named == null) {
        throw new IOException("the Sentinel at " + sentinel + " does not know " + service);
      }
      return new Address(Replies.text(named, 0), Integer.parseInt(Replies.text(named, 1)));
    } finally {
      link.putBack();
    }
  }

  private ClusterMap checkedMap(Address node, long timeout)
      throws IOException, InterruptedException {
    ClusterMap map = askForMap(node, timeout);
    for (Address seed : deployment.seeds()) {
      if (!seed.equals(node) && !mayBelong(seed, map, timeout / deployment.seeds().size())) {
        throw new ErrorReply(
            String.format(
                "ERR %s and %s are not nodes of one cluster, or CLUSTER SLOTS is not allowed;"
                    + " give one address, or Sentinels",
                node, seed));
      }
    }
    return map;
  }

  /** A seed can have another name in the cluster, and can be down. */
  private boolean mayBelong(Address seed, ClusterMap map, long timeout)
      throws InterruptedException {
    try {
      return !map.isEmpty()
          && (map.members().contains(seed) || askForMap(seed, timeout).sharesNodeWith(map));
    } catch (IOException down) {
      return true;
    }
  }

  private ClusterMap askForMap(Address node, long timeout)
      throws IOException, InterruptedException {
    Link link = linkTo(node, timeout, Use.PROMPT);
    try {
      return ClusterMap.ask(link, timeout);
    } catch (IOException e) {
      link.close();
      distrust(node);
      throw e;
    } finally {
      link.putBack();
    }
  }
}
