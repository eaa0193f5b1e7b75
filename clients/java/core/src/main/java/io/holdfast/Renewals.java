package io.holdfast;

import static java.util.stream.Collectors.toList;

import io.holdfast.internal.Clock;
import io.holdfast.internal.Link;
import io.holdfast.internal.Router;
import io.holdfast.internal.Threads;
import io.holdfast.internal.Use;
import io.holdfast.spi.Address;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;

/**
 * Carries out the renewals that are due, with a few workers for each server, so that a silent
 * server delays no other's. It also knows every live grant.
 */
final class Renewals {
  private static final int WORKERS_A_SERVER = 4;
  private static final int GRANTS_AT_ONCE = 16;

  /** A grant, as the watchdog sees it. */
  interface Renewable {
    /** The renewal, or null unless it is one command that can share a connection. */
    Plain plainRenewal();

    /** Renews with a call of its own, which deals with redirections, resends and losses. */
    void renewAlone();

    void clientClosed();
  }

  /** A renewal that can go out with others. */
  static final class Plain {
    final List<String> command;
    final long replyTimeout;
    final Consumer<Long> onSuccessOfRequestSentAt;

    Plain(List<String> command, long replyTimeout, Consumer<Long> onSuccessOfRequestSentAt) {
      this.command = command;
      this.replyTimeout = replyTimeout;
      this.onSuccessOfRequestSentAt = onSuccessOfRequestSentAt;
    }
  }

  private static final class Lane {
    final Deque<Renewable> due = new ArrayDeque<>();
    int workers;
  }

  private final Router router;
  private final Threads threads;
  private final Set<Renewable> live = ConcurrentHashMap.newKeySet();

  /** Every lane has a worker. */
  private final Map<Address, Lane> lanes = new HashMap<>();

  private volatile boolean closed;

  Renewals(Router router, Threads threads) {
    this.router = router;
    this.threads = threads;
  }

  void register(Renewable grant) {
    live.add(grant);
    if (closed) {
      grant.clientClosed();
    }
  }

  void unregister(Renewable grant) {
    live.remove(grant);
  }

  void close() {
    closed = true;
    live.forEach(Renewable::clientClosed);
  }

  synchronized void add(Address server, Renewable grant) {
    Lane lane = lanes.computeIfAbsent(server, s -> new Lane());
    lane.due.add(grant);
    if (lane.workers < WORKERS_A_SERVER) {
      lane.workers++;
      threads.run(() -> work(server));
    }
  }

  /** A worker's next grants. Without any, the worker must end. */
  private synchronized List<Renewable> next(Address server) {
    Lane lane = lanes.get(server);
    List<Renewable> grants = new ArrayList<>();
    while (grants.size() < GRANTS_AT_ONCE && !lane.due.isEmpty()) {
      grants.add(lane.due.remove());
    }
    if (grants.isEmpty() && --lane.workers == 0) {
      lanes.remove(server);
    }
    return grants;
  }

  private void work(Address server) {
    for (List<Renewable> grants = next(server); !grants.isEmpty(); grants = next(server)) {
      if (grants.size() > 1) {
        grants.removeAll(renewTogether(grants));
      }
      grants.forEach(Renewable::renewAlone);
    }
  }

  /** Tries once, and returns those that were renewed. */
  private List<Renewable> renewTogether(List<Renewable> grants) {
    Map<Renewable, Plain> plain = new LinkedHashMap<>();
    grants.forEach(grant -> plain.compute(grant, (it, none) -> it.plainRenewal()));
    long sentAt = Clock.now();
    Iterator<Object> replies = send(List.copyOf(plain.values())).iterator();
    List<Renewable> renewed = new ArrayList<>();
    plain.forEach(
        (grant, renewal) -> {
          if (replies.hasNext() && replies.next() instanceof Long) {
            renewal.onSuccessOfRequestSentAt.accept(sentAt);
            renewed.add(grant);
          }
        });
    return renewed;
  }

  /** Gives no replies if the attempt failed. */
  private List<Object> send(List<Plain> renewals) {
    if (renewals.isEmpty()) {
      return List.of();
    }
    List<List<String>> commands = renewals.stream().map(it -> it.command).collect(toList());
    long timeout = renewals.stream().mapToLong(it -> it.replyTimeout).min().orElseThrow();
    Link link = null;
    try {
      link = router.linkFor(commands.get(0).get(1), timeout, Use.URGENT);
      List<Object> replies = link.exchange(commands, false, timeout);
      link.putBack();
      return replies;
    } catch (IOException | InterruptedException | RuntimeException metAgainAlone) {
      if (link != null) {
        router.distrust(link.address());
      }
      return List.of();
    }
  }
}
