package io.holdfast;

import io.holdfast.internal.Interrupts;
import io.holdfast.spi.ErrorReply;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Map;

/** Frees an owner's keys. A key that fails goes to the back, so that it holds up no other. */
final class Release {
  /** A server that was stopped runs an abandoned acquire when it goes on, however late. */
  private static final long BACKGROUND_TIMEOUT = 600 * Clock.SECOND;

  private final Session session;
  private final Owner owner;
  private final long keptUntil;
  private final boolean bars;

  /** The calls that have not ended, each with the index of its key. */
  private final Deque<Map.Entry<Integer, Call>> pending = new ArrayDeque<>(1);

  private String gone;
  private String refusal;

  /** Others stay out until {@code keptUntil}. It bars if an acquire may still be on its way. */
  Release(Session session, Owner owner, long keptUntil, boolean bars) {
    this.session = session;
    this.owner = owner;
    this.keptUntil = keptUntil;
    this.bars = bars;
    for (int at = 0; at < owner.keys.size(); at++) {
      Call call = new Call(session, owner, at);
      call.probes = owner.tokens != null;
      pending.add(Map.entry(at, call));
    }
  }

  /**
   * If no server confirms it in time, it throws, and goes on in the background.
   *
   * @return the server's reason if a key had been lost, or null
   */
  String send() {
    try {
      return Interrupts.defer(this::sendEach);
    } catch (UnavailableException e) {
      String reason = gone;
      sendInBackground();
      if (reason == null) {
        throw e;
      }
      return reason;
    }
  }

  void sendInBackground() {
    pending.forEach(entry -> entry.getValue().giveUpAt = Clock.in(BACKGROUND_TIMEOUT));
    WaitQueue.Place place = session.releases.join(session.router.lastPrimaryOf(owner.keys.get(0)));
    var unused = session.threads.inTurn(place, this::sendEach, it -> {}).exceptionally(this::log);
  }

  private String log(Throwable failure) {
    Session.LOG.warn(
        "{} may stay taken until its lease ends: {}", owner.keys, failure.getMessage());
    return null;
  }

  private String sendEach() throws InterruptedException {
    while (!pending.isEmpty()) {
      int at = pending.element().getKey();
      Call call = pending.element().getValue();
      try {
        call.sendOnce((slice, isLastSlice) -> owner.release(at, Clock.until(keptUntil), bars));
      } catch (IOException e) {
        if (Replies.isTransient(e)) {
          pending.add(pending.remove());
          call.prepareResend(e);
          continue;
        } else if (!Replies.showsLoss(ErrorReply.codeOf(e))) {
          refusal = e.getMessage();
        } else if (!call.mayHaveRun) {
          gone = e.getMessage();
        }
      }
      pending.remove();
    }
    if (gone == null && refusal != null) {
      throw new RefusedException(refusal);
    }
    return gone;
  }
}
