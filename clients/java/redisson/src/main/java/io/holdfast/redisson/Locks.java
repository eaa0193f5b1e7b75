package io.holdfast.redisson;

import static java.util.Comparator.comparing;
import static java.util.stream.Collectors.toList;

import io.holdfast.Holdfast;
import io.holdfast.NamedLock;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.redisson.Redisson;
import org.redisson.api.RFencedLock;
import org.redisson.api.RLock;
import org.redisson.api.RReadWriteLock;

/** Makes the locks of one client. */
final class Locks {
  /** Everybody takes the old lock first, so a long wait for ours risks no deadlock. */
  static final Duration MIGRATION_SLACK = Duration.ofMinutes(1);

  /** About as long as Redisson's multi-lock waits with a part in hand. */
  private static final Duration MULTI_SLACK = Duration.ofSeconds(3);

  private final Supplier<Holdfast> holdfast;
  private final Redisson redisson;
  private final UnaryOperator<NamedLock> options;
  private final Map<Object, AtomicInteger> renewed = new ConcurrentHashMap<>();

  Locks(Supplier<Holdfast> holdfast, Redisson redisson, UnaryOperator<NamedLock> options) {
    this.holdfast = holdfast;
    this.redisson = redisson;
    this.options = options;
  }

  Holds ofKey(String key, boolean isShared, boolean isReentrant) {
    Holdfast client = holdfast.get();
    Duration lease = Duration.ofMillis(redisson.getConfig().getLockWatchdogTimeout());
    NamedLock lock = options.apply(client.lock(key).leaseUpTo(lease).failInOutage());
    return new KeyHolds(client, isShared ? lock.shared() : lock, isReentrant);
  }

  Holds inOrder(List<Holds> parts) {
    return parts.size() == 1 ? parts.get(0) : new AllHolds(parts, MIGRATION_SLACK, renewed);
  }

  Holds fenced(List<Holds> parts, RFencedLock old) {
    return new FencedHolds(parts, renewed, redisson.getCommandExecutor(), old);
  }

  /** In one order everywhere, so that multi-locks seldom meet halfway. */
  Holds allOf(Stream<Holds> parts) {
    List<Holds> sorted = parts.sorted(comparing(Holds::id)).collect(toList());
    if (sorted.isEmpty()) {
      throw new IllegalArgumentException("a multi-lock needs at least one lock");
    }
    return new AllHolds(sorted, MULTI_SLACK, renewed);
  }

  RLock multiLock(RLock... parts) {
    Holds all = allOf(Stream.of(parts).map(Locks::holdsOf));
    return adapt(all.id(), all);
  }

  private static Holds holdsOf(RLock lock) {
    return lock instanceof LockAdapter ? ((LockAdapter) lock).holds : new RedissonHolds(lock);
  }

  RFencedLock adapt(String name, Holds holds) {
    return new LockAdapter(redisson.getCommandExecutor(), name, holds);
  }

  static RReadWriteLock pair(RLock read, RLock write) {
    return new RReadWriteLock() {
      @Override
      public RLock readLock() {
        return read;
      }

      @Override
      public RLock writeLock() {
        return write;
      }
    };
  }
}
