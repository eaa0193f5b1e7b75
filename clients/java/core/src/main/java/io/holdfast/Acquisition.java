package io.holdfast;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.holdfast.LockLostException.Reason;
import io.holdfast.internal.Interrupts;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/** An acquire that is under way. Unless it ends in a grant, it leaves nothing on the server. */
final class Acquisition implements AutoCloseable {
  /** A longer command might not fit a silent connection's buffers, and to write it would block. */
  private static final int MOST_BYTES_OF_KEYS = 32 * 1024;

  private final Session session;
  private final Terms terms;
  private final Owner owner;
  private final long startedAt = System.nanoTime();
  private final long waitEnds;
  private final boolean waits;
  private final Call call;

  /** Its place in the client's own queue. Null for a blocking call that does not wait. */
  private final WaitQueue.Place place;

  private boolean isLastSlice;

  /** Whether the server may be holding others back for this owner. */
  private boolean isKept;

  private int lateGrants;

  /** An uninterruptible wait has been interrupted, and has gone on. */
  private boolean wasInterrupted;

  /** Joins the client's queue, so it must be run or closed. */
  Acquisition(
      Session session,
      List<String> keys,
      String name,
      Terms terms,
      long waitEnds,
      boolean isAsync) {
    this.session = session;
    this.terms = terms;
    this.waitEnds = waitEnds;
    owner = new Owner(keys, name, null);
    call = new Call(session, owner, 0);
    call.binding = terms.isEphemeral() ? new Binding(keys.size()) : null;
    call.undo = this::undo;
    waits = Clock.until(waitEnds) > 0;
    if (waits) {
      place = session.waiters.join(keys);
    } else {
      place = isAsync ? session.threads.senders.join("") : null;
    }
    if (waits && terms.failsInOutage) {
      call.onFailure = this::giveUpIfInterrupted;
      var unused = place.outage.thenRun(() -> place.ready.complete(null));
    }
  }

  /** For an asynchronous acquire, which takes a thread only when this completes. */
  CompletableFuture<Void> ready() {
    long longest = waits ? Clock.until(waitEnds) : Clock.FOREVER;
    return place.ready.copy().completeOnTimeout(null, longest, NANOSECONDS);
  }

  Optional<Grant> run() throws InterruptedException {
    call.isInterruptible = true;
    return run(this::contend);
  }

  Optional<Grant> runUninterruptibly() {
    return Interrupts.defer(() -> run(() -> Interrupts.defer(this::contendNotingInterrupts)));
  }

  private Grant contendNotingInterrupts() throws InterruptedException {
    try {
      return contend();
    } catch (InterruptedException e) {
      wasInterrupted = true;
      throw e;
    }
  }

  private void giveUpIfInterrupted(IOException failure) {
    if (wasInterrupted || Thread.currentThread().isInterrupted()) {
      call.giveUpAt = System.nanoTime();
    }
  }

  private Optional<Grant> run(Interrupts.Work<Grant, RuntimeException> contend)
      throws InterruptedException {
    Grant grant = null;
    call.waitUntil(waitEnds);
    try (this) {
      grant = contend.run();
      return Optional.ofNullable(grant);
    } finally {
      boolean granted = grant != null;
      if (!granted) {
        withdraw();
      }
      call.endWait(!granted);
      Duration waited = Duration.ofNanos(System.nanoTime() - startedAt);
      session.report(to -> to.onWait(owner.keys, owner.name, waited, granted));
    }
  }

  private Grant contend() throws InterruptedException {
    if (place != null) {
      // One whose time runs out here still asks once, so that its answer is the server's.
      place.await(waitEnds);
    }
    while (true) {
      Object reply = waits && terms.failsInOutage ? sendUnlessOut() : call.send(this::nextSlice);
      Grant grant = reply == null ? null : accept(reply);
      if (grant != null || (reply == null && isLastSlice)) {
        return grant;
      }
    }
  }

  /**
   * In an outage, the waiters in the client's queue fail too. Otherwise each would wait in turn.
   */
  private Object sendUnlessOut() throws InterruptedException {
    if (call.sent == null && place.outage.isDone()) {
      throw new UnavailableException(owner.keys, place.outage.join());
    }
    call.giveUpAt = Clock.in(Math.min(Clock.until(waitEnds), session.timeout) + session.timeout);
    try {
      return call.send(this::nextSlice);
    } catch (UnavailableException e) {
      if (Clock.until(waitEnds) > 0 && !wasInterrupted && !Thread.currentThread().isInterrupted()) {
        place.tellOfOutage(e.getCause());
      }
      throw e;
    }
  }

  private List<String> nextSlice(long slice, boolean isLast) {
    isLastSlice = isLast;
    isKept = slice > 0 ? !isLast : isKept;
    return owner.acquire(terms, slice, isLast);
  }

  /** Null if nothing is left of the lease, as after a pause. Asking again renews it. */
  private Grant accept(Object reply) {
    List<Long> tokens = new ArrayList<>(owner.keys.size());
    long ttl = Long.MAX_VALUE;
    long waited = Long.MAX_VALUE;
    for (Object fields : owner.keys.size() == 1 ? List.of(reply) : Replies.list(reply)) {
      tokens.add(Replies.number(fields, 0));
      ttl = Math.min(ttl, Replies.number(fields, 2));
      waited = Math.min(waited, Replies.number(fields, 3));
    }
    Lease lease = call.sent.after(MILLISECONDS.toNanos(waited), terms.safePart(ttl));
    if (lease.timeLeft() > terms.noticeFor(lease.length)) {
      Owner holder = new Owner(owner.keys, owner.name, List.copyOf(tokens));
      Watchdog watchdog = new Watchdog(session, holder, terms, lease, call.binding);
      return new Grant(new Holds(watchdog, terms, call.isUnanswered), terms, false);
    }
    call.mayHaveRun = true;
    if (++lateGrants > 1) {
      String why = "its lease ran out before the grant arrived";
      throw new LockLostException(owner.keys, Reason.NOT_RENEWED, why);
    }
    return null;
  }

  private void withdraw() {
    if (call.binding != null) {
      call.binding.end(false);
    }
    if (call.mayHaveRun || isKept) {
      new Release(session, owner, startedAt, call.isUnanswered).sendInBackground();
    }
  }

  /**
   * A stopped server runs this right after the acquire, even if this process has exited by then.
   */
  private List<List<String>> undo() {
    List<String> release = owner.release(0, 0, true);
    int bytes = owner.keys.stream().mapToInt(key -> key.getBytes(UTF_8).length).sum();
    if (owner.keys.size() == 1 || bytes > MOST_BYTES_OF_KEYS) {
      return List.of(release);
    }
    // The server would drop the closed connection before it had run a release for each key.
    // So the other keys are made to end with the connection. The first is left out, because the
    // release in the background may have barred it, and the server would then refuse them all.
    Owner others = new Owner(owner.keys.subList(1, owner.keys.size()), owner.name, null);
    return List.of(others.acquire(terms.with(copy -> copy.linger = 0), 0, true), release);
  }

  /** Leaves the client's queue. */
  @Override
  public void close() {
    if (place != null) {
      place.close();
    }
  }
}
