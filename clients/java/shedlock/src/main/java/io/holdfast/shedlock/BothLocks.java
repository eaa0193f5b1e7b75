package io.holdfast.shedlock;

import java.time.Duration;
import java.util.Optional;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.LockProvider;
import net.javacrumbs.shedlock.core.SimpleLock;

/** The old lock and ours, in the middle deploy of a migration. */
final class BothLocks implements SimpleLock {
  private SimpleLock old;
  private final SimpleLock ours;

  private BothLocks(SimpleLock old, SimpleLock ours) {
    this.old = old;
    this.ours = ours;
  }

  static Optional<SimpleLock> take(
      LockProvider old, LockProvider ours, LockConfiguration configuration) {
    SimpleLock first = old.lock(configuration).orElse(null);
    if (first == null) {
      return Optional.empty();
    }
    Optional<SimpleLock> second = Optional.empty();
    try {
      second = ours.lock(configuration);
      return second.map(it -> new BothLocks(first, it));
    } finally {
      if (second.isEmpty()) {
        first.unlock();
      }
    }
  }

  /** If either cannot be extended, the other stays until its time, since the job goes on. */
  @Override
  public Optional<SimpleLock> extend(Duration lockAtMostFor, Duration lockAtLeastFor) {
    Optional<SimpleLock> extended = old.extend(lockAtMostFor, lockAtLeastFor);
    if (extended.isEmpty()) {
      return extended;
    }
    // If ours throws, the job still unlocks this object.
    old = extended.get();
    return ours.extend(lockAtMostFor, lockAtLeastFor).map(it -> new BothLocks(old, it));
  }

  @Override
  public void unlock() {
    try {
      ours.unlock();
    } finally {
      old.unlock();
    }
  }
}
