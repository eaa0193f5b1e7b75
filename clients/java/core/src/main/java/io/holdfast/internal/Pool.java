package io.holdfast.internal;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.holdfast.spi.Address;
import io.holdfast.spi.Channel;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeoutException;

/** The connections to one server. One call uses each at a time, so a wait delays nothing else. */
final class Pool {
  /** The most connections that requests which do not wait can use at once. */
  static final int PROMPT_REQUESTS = 32;

  private static final int OPENINGS_FOR_WAITS = 4;
  private static final long MAX_IDLE = 60 * Clock.SECOND;

  /** Opens a connection, however long that takes. */
  interface Opener {
    Channel open(Address address) throws IOException;
  }

  /** Throws if a new connection should not be opened. */
  interface Precondition {
    void check() throws IOException, InterruptedException;
  }

  private static final class Idle {
    final Channel channel;
    final long since;

    Idle(Channel channel, long since) {
      this.channel = channel;
      this.since = since;
    }
  }

  private final Address address;
  private final Opener opener;
  private final Threads threads;
  private final Semaphore permits = new Semaphore(PROMPT_REQUESTS, true);
  private final Semaphore openings = new Semaphore(OPENINGS_FOR_WAITS, true);
  private final Brake brake = new Brake();

  /** The last to be put back comes first, so that those which are not needed grow old. */
  private final Deque<Idle> idle = new ArrayDeque<>();

  /** Both the idle and the borrowed. */
  private final Set<Channel> open = ConcurrentHashMap.newKeySet();

  private volatile boolean closed;

  Pool(Address address, Opener opener, Threads threads) {
    this.address = address;
    this.opener = opener;
    this.threads = threads;
  }

  Link borrow(long timeout, Use use, Precondition beforeOpening)
      throws IOException, InterruptedException {
    boolean prompt = use == Use.PROMPT;
    if (prompt) {
      take(permits, timeout);
    }
    Idle found = null;
    try {
      found = takeIdle();
      if (found == null) {
        found = use == Use.WAIT ? openInTurn(timeout, beforeOpening) : open(timeout, beforeOpening);
      }
    } finally {
      if (found == null && prompt) {
        permits.release();
      }
    }
    return new Link(
        address,
        found.channel,
        found.since,
        (channel, answeredAt, reusable) -> {
          if (reusable) {
            keep(new Idle(channel, answeredAt));
          } else {
            discard(channel);
          }
          if (prompt) {
            permits.release();
          }
        });
  }

  private static void take(Semaphore permit, long timeout)
      throws IOException, InterruptedException {
    if (!permit.tryAcquire(timeout, NANOSECONDS)) {
      throw new IOException("no connection became free in time");
    }
  }

  private Idle openInTurn(long timeout, Precondition beforeOpening)
      throws IOException, InterruptedException {
    long deadline = Clock.now() + timeout;
    take(openings, timeout);
    try {
      Idle freed = takeIdle();
      return freed == null ? open(Clock.until(deadline), beforeOpening) : freed;
    } finally {
      openings.release();
    }
  }

  private Idle open(long timeout, Precondition beforeOpening)
      throws IOException, InterruptedException {
    beforeOpening.check();
    return new Idle(openWithin(timeout), Clock.now());
  }

  private Idle takeIdle() {
    Idle next;
    while ((next = poll()) != null && !next.channel.isOpen()) {
      discard(next.channel);
    }
    return next;
  }

  private synchronized Idle poll() {
    return idle.poll();
  }

  private synchronized void keep(Idle connection) {
    idle.push(connection);
  }

  /** A library's own timeouts can be long, and its connecting may not be interruptible. */
  private Channel openWithin(long timeout) throws IOException, InterruptedException {
    if (!brake.allowsOpening()) {
      throw new IOException("no connection in time, of the last few that were tried");
    }
    CompletableFuture<Channel> opening = new CompletableFuture<>();
    threads.run(() -> openFor(opening));
    try {
      Channel channel = opening.get(timeout, NANOSECONDS);
      brake.openedInTime();
      return channel;
    } catch (TimeoutException | InterruptedException e) {
      // The next attempt can use it.
      var unused = opening.thenAccept(late -> keep(new Idle(late, Clock.now())));
      if (e instanceof InterruptedException) {
        throw (InterruptedException) e;
      }
      brake.timedOut();
      throw new IOException("no connection in time", e);
    } catch (ExecutionException e) {
      if (e.getCause() instanceof IOException) {
        throw (IOException) e.getCause();
      }
      throw new IllegalStateException("cannot connect to " + address, e.getCause());
    }
  }

  private void openFor(CompletableFuture<Channel> opening) {
    try {
      Channel channel = opener.open(address);
      open.add(channel);
      if (closed) {
        discard(channel);
      }
      opening.complete(channel);
    } catch (IOException | RuntimeException | Error e) {
      opening.completeExceptionally(e);
    }
  }

  private void discard(Channel channel) {
    if (open.remove(channel)) {
      channel.close();
    }
  }

  void closeIdle() {
    closeIdleSince(Long.MAX_VALUE);
  }

  void closeOld() {
    closeIdleSince(Clock.now() - MAX_IDLE);
  }

  private void closeIdleSince(long time) {
    List<Idle> old = new ArrayList<>();
    synchronized (this) {
      while (!idle.isEmpty() && idle.getLast().since <= time) {
        old.add(idle.removeLast());
      }
    }
    old.forEach(connection -> discard(connection.channel));
  }

  void close() {
    closed = true;
    open.forEach(this::discard);
  }
}
