package io.holdfast;

import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/**
 * An owner whose name the application chooses. No client looks after its grant, and any process
 * that knows the name can renew or release it.
 *
 * <p>Use a new random name for each acquire. Two that share a name both get in.
 */
public final class NamedOwner {
  private final Session session;
  private final String name;

  NamedOwner(Session session, String name) {
    this.session = session;
    this.name = name;
  }

  /**
   * Tells whether it got the lock, which then lasts for its lease. See {@link
   * NamedLock#acquireAsync}.
   *
   * @param lock one that is not ephemeral
   */
  public CompletableFuture<Boolean> tryAcquireAsync(NamedLock lock, Duration wait) {
    if (lock.terms.isEphemeral()) {
      throw new IllegalArgumentException("a named owner's lock cannot be ephemeral");
    }
    Acquisition acquisition =
        new Acquisition(session, lock.keys(), name, lock.terms, Clock.endOf(wait), true);
    Owner owner = new Owner(lock.keys(), name, null);
    return session.threads.afterWait(
        acquisition.ready(),
        () -> acquisition.run().map(grant -> letGo(grant, owner)).isPresent(),
        unwanted -> new Release(session, owner, System.nanoTime(), false).sendInBackground());
  }

  /** Whoever releases the grant cannot know of an unanswered acquire, so that is barred now. */
  private String letGo(Grant grant, Owner owner) {
    String exported = grant.export();
    if (grant.holds.bars) {
      var unused = session.threads.send(() -> new Call(session, owner, 0).send(owner.bar()));
    }
    return exported;
  }

  /** Makes the grant last at least this long. Gives its time left, or nothing if it is gone. */
  public CompletableFuture<Optional<Duration>> renewAsync(String key, Duration lease) {
    Owner owner = of(key);
    Terms terms = new Terms().withLease(lease, false);
    return session.threads.send(
        () -> {
          try {
            Object left = new Call(session, owner, 0).send(owner.renew(0, terms));
            return Optional.of(Duration.ofMillis((Long) left));
          } catch (RefusedException e) {
            if (!Replies.showsLoss(e.code())) {
              throw e;
            }
            return Optional.empty();
          }
        });
  }

  /** Tells whether there was a grant to release. */
  public CompletableFuture<Boolean> releaseAsync(String key) {
    Owner owner = of(key);
    return session.threads.send(
        () -> new Release(session, owner, System.nanoTime(), false).send() == null);
  }

  private Owner of(String key) {
    return new Owner(NamedLock.checked(key), name, null);
  }
}
