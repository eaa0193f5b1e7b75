package io.holdfast;

import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/**
 * Follows the oldest holder of a key, without queueing for it. It reports states, so a holder that
 * comes and goes at once may be missed. Make one call on it at a time. Between calls it uses
 * nothing.
 */
public final class LeaderWatch {
  private static final long NOTHING_YET = -1;

  private final Session session;
  private final Owner onlooker;

  /** The token that was reported last, with 0 for no holder. */
  private volatile long seen = NOTHING_YET;

  LeaderWatch(Session session, String key) {
    this.session = session;
    this.onlooker = new Owner(NamedLock.checked(key), null, null);
  }

  /**
   * The first call gives the present leader, and each later one waits for a change.
   *
   * @return empty if nobody holds the lock
   * @throws UnavailableException if no server answers for a while; the watch can then go on
   */
  public Optional<Leader> next() throws InterruptedException {
    Call call = new Call(session, onlooker, 0);
    call.isInterruptible = true;
    try {
      while (true) {
        // There is time to resend after a whole slice has gone unanswered.
        call.waitUntil(Clock.in(seen == NOTHING_YET ? 0 : 2 * Session.SLICE));
        Object reply = call.send(this::observe);
        long token = Replies.number(reply, 0);
        if (token != seen) {
          seen = token;
          String owner = (String) Replies.list(reply).get(1);
          return token == 0 ? Optional.empty() : Optional.of(new Leader(owner, token));
        }
      }
    } finally {
      call.endWait(false);
    }
  }

  /** See {@link #next}. Cancelling the future ends the wait. */
  public CompletableFuture<Optional<Leader>> nextAsync() {
    long before = seen;
    CompletableFuture<Void> now = CompletableFuture.completedFuture(null);
    return session.threads.afterWait(now, this::next, unheard -> seen = before);
  }

  private List<String> observe(long slice, boolean isLastSlice) {
    String token = Long.toString(Math.max(seen, 0));
    return List.of(
        "LOCK.OBSERVE", onlooker.keys.get(0), "WAIT", Clock.millis(slice), "SEEN", token);
  }
}
