package io.holdfast;

import io.holdfast.internal.Clock;
import io.holdfast.spi.ErrorReply;
import java.io.IOException;
import java.util.List;
import java.util.Set;

/** When a call is sent again, and when it fails. */
final class Resends {
  /** Replies that a failover, a restart, a moving slot or a slow replica causes for a while. */
  private static final Set<String> PASSING =
      Set.of(
          "ASK",
          "BUSY",
          "CLUSTERDOWN",
          "LOADING",
          "MASTERDOWN",
          "MOVED",
          "NOQUORUM",
          "NOREPLICAS",
          "READONLY",
          "TRYAGAIN",
          "UNBLOCKED",
          "UNCONFIRMED");

  /** To a socket, a timeout of 0 means for ever. */
  private static final long MIN_TIMEOUT = 2 * Clock.MILLISECOND;

  /** Far below the 2 seconds for which the server keeps an absent waiter's place. */
  private static final long MAX_PAUSE = 100 * Clock.MILLISECOND;

  private final long timeout;
  private final long giveUpAt;
  private long pause = Clock.MILLISECOND;
  private IOException earlier;

  Resends(long timeout, long giveUpAt) {
    this.timeout = timeout;
    this.giveUpAt = giveUpAt;
  }

  /** The code of an error reply, or null for any other failure or reply. */
  static String code(Object outcome) {
    return outcome instanceof ErrorReply ? ((ErrorReply) outcome).code() : null;
  }

  static boolean mayPass(IOException failure) {
    return !(failure instanceof ErrorReply)
        || PASSING.contains(code(failure))
        || failure.getMessage().startsWith("ERR max number of clients");
  }

  /** For a reply that should come at once. It leaves time to try another server afterwards. */
  long replyTimeout() {
    return Math.max(MIN_TIMEOUT, Math.min(timeout / 2, Clock.until(giveUpAt)));
  }

  /** Gives the pause before the next attempt, or throws what the call ends with. */
  long pauseAfter(IOException failure, List<String> keys) {
    if (!mayPass(failure)) {
      throw new RefusedException((ErrorReply) failure);
    }
    long next = pause;
    if (Clock.now() + next >= giveUpAt) {
      // The last attempt was cut short, so the one before it knows the cause better.
      throw new UnavailableException(keys, earlier == null ? failure : earlier);
    }
    earlier = failure;
    pause = Math.min(MAX_PAUSE, pause * 2);
    return next;
  }
}
