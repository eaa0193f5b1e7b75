package io.holdfast.shedlock;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.holdfast.Grant;
import io.holdfast.HoldfastException;
import io.holdfast.LockLostException;
import io.holdfast.NamedLock;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import net.javacrumbs.shedlock.core.AbstractSimpleLock;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.SimpleLock;
import net.javacrumbs.shedlock.support.LockException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One hold of a job's lock. Extending it takes another hold, and gives this one up. */
final class JobLock extends AbstractSimpleLock {
  private static final Logger LOG = LoggerFactory.getLogger(JobLock.class);

  private final NamedLock lock;
  private final Grant grant;

  /** Not the configuration's time: an acquire that a failover delayed would have used that up. */
  private final long grantedAt = System.nanoTime();

  /** Ends the hold at lockAtMostFor, even if an earlier lease was longer. */
  private final CompletableFuture<Void> overrun = new CompletableFuture<>();

  private JobLock(NamedLock lock, LockConfiguration configuration, Grant grant) {
    super(configuration);
    this.lock = lock;
    this.grant = grant;
    var unused =
        overrun
            .completeOnTimeout(null, configuration.getLockAtMostFor().toMillis(), MILLISECONDS)
            .thenCompose(none -> grant.releaseAsync());
  }

  static Optional<SimpleLock> take(
      NamedLock lock, LockConfiguration configuration, Function<NamedLock, Optional<Grant>> enter) {
    try {
      return enter
          .apply(lock.fixedLease(configuration.getLockAtMostFor()))
          .map(grant -> new JobLock(lock, configuration, grant));
    } catch (LockLostException lost) {
      return Optional.empty();
    } catch (HoldfastException failure) {
      throw new LockException("could not take the " + lock + ": " + failure.getMessage(), failure);
    }
  }

  @Override
  protected Optional<SimpleLock> doExtend(LockConfiguration next) {
    Optional<SimpleLock> extended;
    try {
      extended = take(lock, next, terms -> Optional.of(grant.reenter(terms)));
    } catch (IllegalStateException overran) {
      extended = Optional.empty();
    }
    overrun.cancel(false);
    try {
      grant.close();
    } catch (HoldfastException failure) {
      LOG.debug("could not give up the earlier hold of the {}", lock, failure);
    }
    return extended;
  }

  @Override
  protected void doUnlock() {
    if (!overrun.cancel(false)) {
      LOG.warn("the job of the {} ran for longer than lockAtMostFor", lock);
      return;
    }
    Duration left = lockConfiguration.getLockAtLeastFor().minusNanos(System.nanoTime() - grantedAt);
    try {
      grant.releaseAfter(left.isNegative() ? Duration.ZERO : left);
    } catch (LockLostException lost) {
      // An exception here would hide the job's own outcome.
      LOG.warn("the job of the {} may have overlapped another: {}", lock, lost.getMessage());
    } catch (HoldfastException failure) {
      throw new LockException("could not free the " + lock + ": " + failure.getMessage(), failure);
    }
  }
}
