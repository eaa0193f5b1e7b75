package io.holdfast;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.holdfast.internal.Clock;
import java.util.concurrent.CompletableFuture;

/**
 * Takes back an acquire that may have run. A release can overtake the acquire, and closing that
 * one's connection does not call it back. So the release is repeated for a while.
 */
final class Withdrawal {
  private static final long FIRST_PAUSE = 20 * Clock.MILLISECOND;
  private static final long LAST_PAUSE = Clock.SECOND;

  /** How long the caller stays for the first release, which then goes on without it. */
  private static final long PATIENCE = 500 * Clock.MILLISECOND;

  private final Session session;
  private final Subject subject;

  Withdrawal(Session session, Subject subject) {
    this.session = session;
    this.subject = subject;
  }

  void begin() {
    send(FIRST_PAUSE).completeOnTimeout(null, PATIENCE, NANOSECONDS).join();
  }

  private CompletableFuture<Void> send(long pause) {
    return session.threads.send(
        () -> {
          if (release() && pause <= LAST_PAUSE) {
            var unused = session.threads.ringAt(Clock.now() + pause, () -> repeat(pause * 5));
          }
          return null;
        });
  }

  private void repeat(long pause) {
    var unused = send(pause);
  }

  /** Tells whether a server answered. If none does, the lease ends the grant. */
  private boolean release() {
    try {
      new Call(session, subject).releasing().send(subject.withdraw());
      return true;
    } catch (RefusedException usuallyNotHeld) {
      return true;
    } catch (UnavailableException | IllegalStateException e) {
      Session.LOG.info("could not withdraw from {}: {}", subject.keys, e.getMessage());
      return false;
    }
  }
}
