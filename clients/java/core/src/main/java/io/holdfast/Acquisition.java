package io.holdfast;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.holdfast.internal.Clock;
import io.holdfast.internal.Link;
import io.holdfast.internal.Replies;
import io.holdfast.internal.Turns;
import io.holdfast.internal.Use;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.Function;

/** An acquire that is under way. Unless it ends in a grant, it leaves nothing on the server. */
final class Acquisition {
  private final Session session;
  private final Subject subject;
  private final Terms terms;
  private final long startedAt = Clock.now();
  private final long endsAt;
  private final Call call;

  /** The place in the client's own queue, or null for an acquire that does not wait. */
  private final Turns<String>.Turn turn;

  /** Joins the client's queue, so exactly one of the ways to run it must follow. */
  Acquisition(Session session, List<String> keys, Terms terms, long wait) {
    this.session = session;
    this.subject = session.newOwnerOf(keys);
    this.terms = terms;
    this.endsAt = startedAt + wait;
    this.call = new Call(session, subject, endsAt);
    if (terms.isEphemeral()) {
      call.keepingLink(null);
    } else if (wait > 0) {
      call.as(Use.WAIT);
    }
    this.turn = wait > 0 ? session.waiters.join(keys) : null;
  }

  Optional<Grant> run() throws InterruptedException {
    Tenure tenure = null;
    try {
      tenure = contend();
    } finally {
      end(tenure != null);
    }
    return Optional.ofNullable(tenure).map(it -> Grant.first(it, terms));
  }

  /** The owner stays the same after an interrupt, and so keeps its place. */
  Optional<Grant> runUninterruptibly() {
    Tenure tenure = null;
    try {
      tenure = Interrupts.defer(this::contend);
    } finally {
      end(tenure != null);
    }
    return Optional.ofNullable(tenure).map(it -> Grant.first(it, terms));
  }

  /** It takes a thread only once its turn has come. */
  <T> CompletableFuture<T> runAsync(Function<Optional<Grant>, T> outcome, Consumer<T> undo) {
    CompletableFuture<Boolean> start =
        turn == null
            ? CompletableFuture.completedFuture(false)
            : session.threads.race(turn.ready(), endsAt);
    return session.threads.cancellable(start, () -> outcome.apply(run()), undo);
  }

  private Tenure contend() throws InterruptedException {
    Interrupts.check();
    if (turn != null && !turn.await(endsAt)) {
      return null;
    }
    Tenure tenure;
    do {
      tenure = session.withLease(terms, this::ask);
    } while (tenure == null && Clock.until(endsAt) > Clock.MILLISECOND);
    return tenure;
  }

  private Tenure ask(Terms fitted) throws InterruptedException {
    Call.Answer answer =
        call.sendInterruptibly(
            () -> {
              // In one piece, because others may pass a waiter between two requests.
              long wait = Math.min(Clock.until(endsAt), Terms.LONGEST);
              return new Call.Request(subject.acquire(fitted, wait), wait);
            });
    Object reply = answer.replies.get(0);
    if (reply == null) {
      return null;
    }
    List<Long> tokens = new ArrayList<>(subject.keys.size());
    long ttl = Long.MAX_VALUE;
    long waited = Clock.now() - answer.sentAt;
    for (Object grant : subject.keys.size() == 1 ? List.of(reply) : Replies.list(reply)) {
      tokens.add(Replies.number(grant, 0));
      ttl = Math.min(ttl, MILLISECONDS.toNanos(Replies.number(grant, 2)));
      waited = Math.min(waited, MILLISECONDS.toNanos(Replies.number(grant, 3)));
    }
    Lease lease = new Lease(fitted, answer.sentAt + waited, ttl, Clock.now());
    return new Tenure(session, subject, List.copyOf(tokens), lease, answer.node, call.takeLink());
  }

  private void end(boolean granted) {
    if (turn != null) {
      turn.leave();
    }
    Link kept = call.takeLink();
    if (kept != null) {
      kept.putBack();
    }
    Duration waited = Duration.ofNanos(Clock.now() - startedAt);
    session.report(to -> to.onWait(subject.keys, subject.owner, waited, granted));
    if (!granted && call.isInDoubt()) {
      new Withdrawal(session, subject).begin();
    }
  }
}
