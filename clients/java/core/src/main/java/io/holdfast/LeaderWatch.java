package io.holdfast;

import io.holdfast.internal.Clock;
import io.holdfast.internal.Replies;
import io.holdfast.internal.Use;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/**
 * Follows the oldest holder of a key, without queueing for it. It reports states, so a holder that
 * comes and goes at once may be missed. Make one call on it at a time. Between calls it uses
 * nothing.
 */
public final class LeaderWatch {
  /** It waits in slices, so that a connection that has gone silent is soon noticed. */
  private static final long SLICE = QueueCheck.INTERVAL;

  private static final long NOTHING_YET = -1;

  private final Session session;
  private final Subject subject;

  /** The token that was reported last, with 0 for no holder. */
  private volatile long seen = NOTHING_YET;

  LeaderWatch(Session session, String key) {
    this.session = session;
    this.subject = Subject.onlooker(key);
  }

  /**
   * The first call gives the present leader, and each later one waits for a change.
   *
   * @return empty if nobody holds the lock
   * @throws UnavailableException if no server answers for a while; the watch can then go on
   */
  public Optional<Leader> next() throws InterruptedException {
    while (true) {
      Call.Answer answer = observe();
      Object reply = answer.replies.get(0);
      long token = Replies.number(reply, 0);
      if (token != seen) {
        seen = token;
        return token == 0
            ? Optional.empty()
            : Optional.of(new Leader(Replies.text(reply, 1), token));
      }
      if (session.router.isReplaced(answer.node, Math.min(session.timeout, SLICE) / 2)) {
        session.router.distrust(answer.node);
      }
    }
  }

  /** See {@link #next}. Cancelling the future ends the wait. */
  public CompletableFuture<Optional<Leader>> nextAsync() {
    long before = seen;
    return session.threads.cancellable(
        CompletableFuture.completedFuture(true), this::next, unheard -> seen = before);
  }

  private Call.Answer observe() throws InterruptedException {
    List<String> command = new ArrayList<>(List.of("LOCK.OBSERVE", subject.firstKey()));
    long wait = seen == NOTHING_YET ? 0 : SLICE;
    if (wait > 0) {
      Collections.addAll(command, "WAIT", Clock.millis(wait), "SEEN", Long.toString(seen));
    }
    // Each attempt may sit out a whole slice.
    return new Call(session, subject, Clock.now() + 2 * wait)
        .as(Use.WAIT)
        .sendInterruptibly(() -> new Call.Request(List.of(command), wait));
  }
}
