package io.holdfast;

import io.holdfast.internal.Clock;
import io.holdfast.internal.Router;
import io.holdfast.internal.Threads;
import io.holdfast.internal.Turns;
import io.holdfast.spi.Transport;
import java.util.List;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What all the calls of one client share. */
final class Session {
  static final Logger LOG = LoggerFactory.getLogger("io.holdfast");

  private static final int WAITS_AT_SERVER = 8;
  private static final Pattern LEASE_LIMIT = Pattern.compile("ERR lease-ms must be at most (\\d+)");

  final Threads threads = new Threads();
  final Turns<String> waiters = new Turns<>(WAITS_AT_SERVER);
  final Router router;
  final Renewals renewals;

  /** How long a call is resent, beyond any wait. */
  final long timeout;

  private final String label;
  private final LockListener listener;

  /** The server's limit, once it has refused a default lease. */
  private volatile long longestLease = Terms.LONGEST;

  Session(Transport transport, String label, long timeout, LockListener listener) {
    this.router = new Router(transport, threads);
    this.renewals = new Renewals(router, threads);
    this.label = label;
    this.timeout = timeout;
    this.listener = listener;
  }

  Subject newOwnerOf(List<String> keys) {
    return new Subject(keys, label + ":" + UUID.randomUUID());
  }

  /** A request that names a lease. */
  interface Leasing<T, E extends Exception> {
    T send(Terms fitted) throws E;
  }

  /** Sends the request, and again if a default lease has to shrink to fit the server. */
  <T, E extends Exception> T withLease(Terms terms, Leasing<T, E> request) throws E {
    while (true) {
      Terms fitted = terms.fittedTo(longestLease);
      try {
        return request.send(fitted);
      } catch (RefusedException refusal) {
        Matcher limit = LEASE_LIMIT.matcher(refusal.getMessage());
        if (terms.leaseIsChosen || !limit.lookingAt()) {
          throw refusal;
        }
        long longest = Long.parseLong(limit.group(1)) * Clock.MILLISECOND;
        if (longest >= fitted.lease) {
          throw refusal;
        }
        longestLease = longest;
      }
    }
  }

  void report(Consumer<LockListener> event) {
    try {
      event.accept(listener);
    } catch (RuntimeException e) {
      LOG.warn("the lock listener failed", e);
    }
  }
}
