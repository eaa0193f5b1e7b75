package io.holdfast.shedlock;

import static java.util.Objects.requireNonNull;

import io.holdfast.Holdfast;
import io.holdfast.NamedLock;
import java.util.Optional;
import java.util.function.UnaryOperator;
import net.javacrumbs.shedlock.core.ExtensibleLockProvider;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.LockProvider;
import net.javacrumbs.shedlock.core.SimpleLock;

/**
 * ShedLock's locks on Holdfast. They never wait, and are not reentrant.
 *
 * <p>The lease is {@code lockAtMostFor}. A server whose {@code lock.max-lease-ms} is less refuses
 * it. Both it and {@code lockAtLeastFor} count from the grant. {@code extend} shortens a lock only
 * while this process lives.
 */
public final class HoldfastLockProvider implements ExtensibleLockProvider {
  private final Holdfast holdfast;
  private final String prefix;
  private final UnaryOperator<NamedLock> options;

  /** The keys are {@code shedlock:NAME}. */
  public HoldfastLockProvider(Holdfast holdfast) {
    this(holdfast, "shedlock");
  }

  /** The keys are {@code PREFIX:NAME}. */
  public HoldfastLockProvider(Holdfast holdfast, String prefix) {
    this(holdfast, prefix, lock -> lock);
  }

  /** Every lock has these options, such as {@link NamedLock#ephemeral}. */
  public HoldfastLockProvider(Holdfast holdfast, String prefix, UnaryOperator<NamedLock> options) {
    this.holdfast = requireNonNull(holdfast, "holdfast");
    this.prefix = requireNonNull(prefix, "prefix");
    this.options = requireNonNull(options, "options");
  }

  @Override
  public Optional<SimpleLock> lock(LockConfiguration configuration) {
    NamedLock lock = options.apply(holdfast.lock(prefix + ":" + configuration.getName()));
    return JobLock.take(lock, configuration, NamedLock::tryAcquire);
  }

  /**
   * For the middle deploy of a migration: each lock is the old provider's, and then this one's. The
   * two must have different keys.
   */
  public ExtensibleLockProvider takingBoth(LockProvider old) {
    requireNonNull(old, "the old provider");
    return configuration -> BothLocks.take(old, this, configuration);
  }
}
