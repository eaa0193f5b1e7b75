package io.holdfast;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.Function;

/**
 * A lock's keys, and the options to take it with. It holds nothing and never changes: each option
 * gives a new one. Each acquire is a new owner, and contends with every other, even on one thread.
 * For re-entry by thread, use {@link #asLock}.
 *
 * <p>An acquire throws {@link UnavailableException} if no server takes it within its wait and the
 * client's timeout, and {@link RefusedException} for any other error. One that fails, is
 * interrupted or is cancelled leaves the queue, and gives back a grant that crossed with that. A
 * wait that is negative counts as none.
 *
 * <p>Eight of a client's waiters for one lock are in the server's queue. The rest queue in the
 * client, where other clients can overtake them. A lease, hold or linger can be up to 366 days.
 */
public final class NamedLock {
  private static final int MAX_PERMITS = 100_000;
  private static final int MAX_KEYS = 1000;

  final Terms terms;
  private final Session session;
  private final List<String> keys;

  NamedLock(Session session, List<String> keys, Terms terms) {
    this.session = session;
    this.keys = keys;
    this.terms = terms;
  }

  static List<String> checked(String key) {
    return checked(Collections.singletonList(key));
  }

  static List<String> checked(List<String> keys) {
    requireNonNull(keys, "the keys").forEach(key -> requireNonNull(key, "a lock's key"));
    if (keys.isEmpty() || keys.size() > MAX_KEYS) {
      throw new IllegalArgumentException("a lock has from 1 to 1,000 keys, not " + keys.size());
    } else if (keys.size() > 1 && new HashSet<>(keys).size() < keys.size()) {
      throw new IllegalArgumentException("a lock's keys must differ: " + keys);
    }
    return List.copyOf(keys);
  }

  private NamedLock with(Terms changed) {
    return new NamedLock(session, keys, changed);
  }

  public List<String> keys() {
    return keys;
  }

  /** Whether this is a read lock or a semaphore. */
  public boolean isShared() {
    return terms.shared;
  }

  /** A write lock, which is the default. */
  public NamedLock exclusive() {
    return with(terms.inMode(false, 1, 1));
  }

  /** A read lock. */
  public NamedLock shared() {
    return with(terms.inMode(true, Terms.NO_LIMIT, 1));
  }

  /** One of {@code limit} permits. A semaphore has one key, and up to 100,000 permits. */
  public NamedLock permits(int limit) {
    return permits(limit, 1);
  }

  /** {@code weight} of {@code limit} permits, all at once. */
  public NamedLock permits(int limit, int weight) {
    if (keys.size() > 1) {
      throw new IllegalArgumentException("a semaphore has one key");
    } else if (limit < 1 || limit > MAX_PERMITS) {
      throw new IllegalArgumentException("the limit must be from 1 to 100,000, not " + limit);
    } else if (weight < 1 || weight > limit) {
      throw new IllegalArgumentException("the weight must be from 1 to the limit, not " + weight);
    }
    return with(terms.inMode(true, limit, weight));
  }

  /**
   * How long the lock outlives its last renewal. The default is 60 seconds, or the server's {@code
   * lock.max-lease-ms} if that is less.
   */
  public NamedLock lease(Duration lease) {
    return with(terms.withLease(lease, false));
  }

  /** Like {@link #lease}, but it shrinks to the server's {@code lock.max-lease-ms}. */
  public NamedLock leaseUpTo(Duration lease) {
    return with(terms.withLease(lease, true));
  }

  /**
   * The lock ends this long after the grant, with no renewal and no notice. More than 366 days
   * counts as that. A server whose {@code lock.max-lease-ms} is less refuses the acquire: a shorter
   * lease, even if it were renewed, could let a second holder in during an outage.
   */
  public NamedLock fixedLease(Duration lease) {
    Duration longest = Duration.ofNanos(Clock.LONGEST);
    boolean isLonger = requireNonNull(lease, "the lease").compareTo(longest) > 0;
    return lease(isLonger ? longest : lease).withoutWatchdog().notice(Duration.ZERO);
  }

  /**
   * A wait fails with {@link UnavailableException} once no server has answered it for twice the
   * client's timeout, or at once if its thread has been interrupted meanwhile. By default a wait
   * lasts through any outage.
   */
  public NamedLock failInOutage() {
    return with(terms.with(copy -> copy.failsInOutage = true));
  }

  /** Only the holder renews. By default the client does, at each third of the lease. */
  public NamedLock withoutWatchdog() {
    return with(terms.with(copy -> copy.watchdog = false));
  }

  /**
   * How long before the end of an unrenewed lease the lock counts as lost. The default is a tenth
   * of the lease, and more than half counts as half.
   */
  public NamedLock notice(Duration notice) {
    return with(terms.with(copy -> copy.notice = Clock.span("the notice", notice, 0)));
  }

  /** Keeps others out for at least this long from the grant, however soon it is released. */
  public NamedLock minHold(Duration hold) {
    return with(terms.with(copy -> copy.minHold = Clock.span("the minimum hold", hold, 0)));
  }

  /** Stops renewing this long after the grant, and reports a loss. */
  public NamedLock maxHold(Duration hold) {
    long nanos = Clock.span("the maximum hold", hold, Clock.MILLISECOND);
    return with(terms.with(copy -> copy.maxHold = nanos));
  }

  /**
   * Binds the grant to a connection of its own. If the process dies, the lock is free {@code
   * linger} later. An outage of more than half the linger can lose the lock. A linger of 10 seconds
   * outlasts a failover. With a linger of zero, the holder may hear of a loss too late, so only
   * tokens protect the resource.
   */
  public NamedLock ephemeral(Duration linger) {
    return with(terms.with(copy -> copy.linger = Clock.span("the linger", linger, 0)));
  }

  /** Waits for as long as it takes. */
  public Grant acquire() throws InterruptedException {
    return granted(begin(Clock.in(Clock.FOREVER)).run());
  }

  /**
   * Waits for at most this long.
   *
   * @throws LockBusyException if the wait ends without a grant
   */
  public Grant acquire(Duration wait) throws InterruptedException {
    return granted(tryAcquire(wait));
  }

  /** Waits for as long as it takes. An interrupt stays set, and the wait keeps its place. */
  public Grant acquireUninterruptibly() {
    return granted(begin(Clock.in(Clock.FOREVER)).runUninterruptibly());
  }

  /** Takes the lock only if it is free and nobody waits for it. An interrupt stays set. */
  public Optional<Grant> tryAcquire() {
    return begin(System.nanoTime()).runUninterruptibly();
  }

  /** Waits for at most this long, and is empty if that ends without a grant. */
  public Optional<Grant> tryAcquire(Duration wait) throws InterruptedException {
    return begin(Clock.endOf(wait)).run();
  }

  /**
   * See {@link #acquire(Duration)}. To give up, cancel this very future, or complete it as {@code
   * orTimeout} does. Cancelling one that is derived from it has no effect on the wait.
   *
   * <p>The wait takes a thread once it is in the server's queue. From Java 21 that is a virtual
   * one.
   */
  public CompletableFuture<Grant> acquireAsync(Duration wait) {
    return acquireAsync(wait, this::granted, Grant::giveBack);
  }

  /** See {@link #tryAcquire(Duration)} and {@link #acquireAsync}. */
  public CompletableFuture<Optional<Grant>> tryAcquireAsync(Duration wait) {
    return acquireAsync(wait, it -> it, it -> it.ifPresent(Grant::giveBack));
  }

  private <T> CompletableFuture<T> acquireAsync(
      Duration wait, Function<Optional<Grant>, T> outcome, Consumer<T> undo) {
    Acquisition acquisition = beginAsync(Clock.endOf(wait));
    return session.threads.afterWait(
        acquisition.ready(), () -> outcome.apply(acquisition.run()), undo);
  }

  /** This lock as one that belongs to a thread, and that the thread can re-enter. */
  public FencedLock asLock() {
    return new FencedLock(this, () -> new ReentrantHolder(session, Thread.currentThread(), false));
  }

  /** The shared and the exclusive form of {@link #asLock}. */
  public FencedReadWriteLock asReadWriteLock() {
    return new FencedReadWriteLock(shared().asLock(), exclusive().asLock());
  }

  Acquisition begin(long waitEnds) {
    return new Acquisition(session, keys, session.newOwner(), terms, waitEnds, false);
  }

  Acquisition beginAsync(long waitEnds) {
    return new Acquisition(session, keys, session.newOwner(), terms, waitEnds, true);
  }

  private Grant granted(Optional<Grant> grant) {
    return grant.orElseThrow(() -> new LockBusyException(keys));
  }

  @Override
  public String toString() {
    return (isShared() ? "shared lock " : "lock ") + keys;
  }
}
