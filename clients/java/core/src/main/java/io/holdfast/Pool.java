package io.holdfast;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.holdfast.spi.Connection;
import io.holdfast.spi.Deployment.Dialer;
import io.holdfast.spi.ErrorReply;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;

/**
 * The idle connections to one server. The libraries' pools cannot give up on a slow connect, and
 * Lettuce's blocking one needs a library that the application may not have.
 */
final class Pool {
  /** How many requests may be under way at once, apart from waits and renewals. */
  static final int CALLS = 32;

  /**
   * How many connections each use may be opening at once. So a burst mostly reuses connections, and
   * few pile up on a silent server.
   */
  private static final int OPENINGS = 4;

  /** An opening that takes longer no longer holds others up. */
  private static final long OPENING_COUNTS_FOR = 3 * Clock.SECOND / 2;

  private static final long GREETING_TIMEOUT = 10 * Clock.SECOND;

  /** Each has its own share of the connections, so that none can starve another. */
  enum Use {
    CALL,
    WAIT,
    RENEWAL
  }

  final Semaphore calls = new Semaphore(CALLS, true);
  private final String address;
  private final Dialer dialer;
  private final boolean expectsSentinel;
  private final Threads threads;
  private final Map<Use, Semaphore> openings = new ConcurrentHashMap<>();
  private final Deque<Connection> idle = new ArrayDeque<>();

  /** How many at the end of {@link #idle} have not been taken since the last trim. */
  private int unused;

  private boolean closed;

  Pool(String address, Dialer dialer, boolean expectsSentinel, Threads threads) {
    this.address = address;
    this.dialer = dialer;
    this.expectsSentinel = expectsSentinel;
    this.threads = threads;
  }

  /** The connection must be put back or closed. */
  @SuppressWarnings("FutureReturnValueIgnored")
  Connection take(Use use, long patience) throws IOException, InterruptedException {
    Connection found = poll();
    if (found != null) {
      return found;
    }
    long deadline = Clock.in(patience);
    String ifLate = "no connection to " + address + " in time";
    Semaphore permits = openings.computeIfAbsent(use, it -> new Semaphore(OPENINGS, true));
    if (!permits.tryAcquire(patience, NANOSECONDS)) {
      throw new IOException(ifLate);
    }
    found = poll();
    // On a worker, because a library's own timeouts can be long, and it may ignore interrupts.
    CompletableFuture<Connection> opening =
        found == null ? threads.start(this::open) : CompletableFuture.completedFuture(found);
    opening
        .copy()
        .completeOnTimeout(null, OPENING_COUNTS_FOR, NANOSECONDS)
        .whenComplete((connection, failure) -> permits.release());
    try {
      return Threads.await(opening, Clock.until(deadline), ifLate);
    } catch (IOException | InterruptedException e) {
      opening.thenAccept(this::put);
      throw e;
    }
  }

  private Connection open() throws IOException {
    Connection connection = null;
    try {
      connection = dialer.open(address);
      greet(connection);
      return connection;
    } catch (IOException e) {
      if (connection != null) {
        connection.close();
      }
      throw explain(e);
    }
  }

  /** Every user may send HELLO. It shows a Sentinel, and a login that is missing. */
  private void greet(Connection connection) throws IOException {
    Object mode = null;
    try {
      mode = Replies.field(connection.call(List.of("HELLO"), GREETING_TIMEOUT), "mode");
    } catch (ErrorReply e) {
      // A proxy may lack the command.
      if (!ErrorReply.codeOf(e).equals("ERR") || Replies.isTransient(e)) {
        throw e;
      }
    }
    if ("sentinel".equals(mode) && !expectsSentinel) {
      throw ErrorReply.atSentinel(address);
    }
  }

  private IOException explain(IOException failure) {
    if (ErrorReply.codeOf(failure).equals("NOAUTH")) {
      return new ErrorReply("NOAUTH " + address + " needs a password");
    } else if (failure instanceof ErrorReply) {
      boolean hasNoDatabases = failure.getMessage().matches("(?i)ERR unknown command .select.*");
      return hasNoDatabases ? ErrorReply.atSentinel(address) : failure;
    }
    Throwable root = failure;
    while (root.getCause() != null) {
      root = root.getCause();
    }
    return new IOException("cannot connect to " + address + ": " + root, failure);
  }

  private synchronized Connection poll() {
    Connection next;
    while ((next = idle.poll()) != null && !next.isUsable()) {
      next.close();
    }
    unused = Math.min(unused, idle.size());
    return next;
  }

  synchronized void put(Connection connection) {
    idle.push(connection);
    if (closed) {
      closeIdle();
    }
  }

  /** Closes the connections that nothing has needed since the last time. */
  synchronized void trim() {
    for (; unused > 0; unused--) {
      idle.removeLast().close();
    }
    unused = idle.size();
  }

  synchronized void closeIdle() {
    unused = idle.size();
    trim();
  }

  synchronized void close() {
    closed = true;
    closeIdle();
  }
}
