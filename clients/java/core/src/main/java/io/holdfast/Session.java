package io.holdfast;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.holdfast.internal.Interrupts;
import io.holdfast.spi.Transport;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What all the calls of one client share. */
final class Session {
  static final Logger LOG = LoggerFactory.getLogger("io.holdfast");
  static final String CLOSED = "the Holdfast client is closed";

  private static final int WAIT_CONNECTIONS = 128;

  /** A wait is sent in slices, so that a silent connection is noticed. */
  static final long SLICE = 2 * Clock.SECOND;

  private static final long SHORTEST_SLICE = 50 * Clock.MILLISECOND;

  final Threads threads = new Threads();
  final Router router;
  private final String label;

  /** How long a call is resent, beyond any wait. */
  final long timeout;

  /** The waiters for each set of keys. Eight wait at the server, and the rest here. */
  final WaitQueue waiters = new WaitQueue(8);

  final Semaphore waitConnections = new Semaphore(WAIT_CONNECTIONS, true);

  /** Work in the background queues by server, so that a silent one delays no other's. */
  final WaitQueue renewals = new WaitQueue(16);

  final WaitQueue releases = new WaitQueue(8);

  /** How many callers wait for their own release. */
  final AtomicInteger blockingReleases = new AtomicInteger();

  /** A reentrant holder makes one call at a time for each set of keys. */
  final WaitQueue changes = new WaitQueue(1);

  /** The newest hold, by reentrant holder, keys and mode. */
  final Map<Object, ReentrantHolder.Hold> holds = new ConcurrentHashMap<>();

  /** The acquires and watches that are under way. */
  final Set<Call> waits = ConcurrentHashMap.newKeySet();

  /** One for each grant that is held. */
  final Set<Watchdog> watchdogs = ConcurrentHashMap.newKeySet();

  private final LockListener listener;
  private volatile boolean closing;
  volatile boolean closed;

  Session(Transport transport, String label, long timeout, LockListener listener) {
    this.router = new Router(transport, threads);
    this.label = label;
    this.timeout = timeout;
    this.listener = listener;
    // Timers stand still while the machine is suspended, so no alarm is set for longer than this.
    threads.every(Clock.SECOND, () -> watchdogs.forEach(Watchdog::look));
    threads.every(30 * Clock.SECOND, () -> router.pools.values().forEach(Pool::trim));
  }

  String newOwner() {
    return label + ":" + UUID.randomUUID();
  }

  /** A crowd takes turns, in slices so short that each is back while its place is kept. */
  long slice() {
    int queued = waitConnections.getQueueLength();
    long share = Owner.KEEP * 8 / 10 * WAIT_CONNECTIONS / (WAIT_CONNECTIONS + queued);
    return queued == 0 ? SLICE : Math.max(share, SHORTEST_SLICE);
  }

  void report(Consumer<LockListener> event) {
    try {
      event.accept(listener);
    } catch (RuntimeException e) {
      LOG.warn("the lock listener failed", e);
    }
  }

  void checkOpen() {
    if (closing) {
      throw new IllegalStateException(CLOSED);
    }
  }

  void close() {
    if (closed) {
      return;
    }
    closing = true;
    long deadline = Clock.in(timeout);
    Interrupts.defer(() -> drain(deadline));
    List<Watchdog> held = List.copyOf(watchdogs);
    closed = true;
    held.forEach(Watchdog::hasEnded);
    closeTransportAfter(held);
    threads.timer.shutdownNow();
    // The workers stay usable, to deliver the last failures.
    threads.workers.setKeepAliveTime(1, MILLISECONDS);
  }

  /** The holders have been told to stop, and each may still release while its lease lasts. */
  private void closeTransportAfter(List<Watchdog> held) {
    if (!held.isEmpty()) {
      router.closeIdle();
    }
    var ends =
        held.stream().map(Watchdog::releaseOrEndOfLease).toArray(CompletableFuture<?>[]::new);
    var unused = CompletableFuture.allOf(ends).thenRun(router::close);
  }

  /**
   * Aborts the waits, and lets the other calls end. The order of the checks matters: each kind of
   * work comes after the kinds that can start it.
   */
  private Void drain(long deadline) throws InterruptedException {
    while (Clock.until(deadline) > 0
        && !(changes.isEmpty()
            && waits.isEmpty()
            && threads.senders.isEmpty()
            && blockingReleases.get() == 0
            && releases.isEmpty())) {
      waits.forEach(Call::abort);
      MILLISECONDS.sleep(1);
    }
    return null;
  }
}
