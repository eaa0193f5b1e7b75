package io.holdfast;

import static java.util.concurrent.CompletableFuture.delayedExecutor;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.holdfast.LockLostException.Reason;
import io.holdfast.Pool.Use;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Supplier;

/** Renews one grant, and notices its loss. */
final class Watchdog {
  /** The session has each watchdog look once a second. Only what is due sooner needs an alarm. */
  private static final long HORIZON = 11 * Clock.SECOND / 10;

  final Session session;
  final Owner owner;

  /** Null unless the grant is ephemeral. */
  final Binding binding;

  /** Of all the leases that the server has given, the one that ends last. */
  final AtomicReference<Lease> lease;

  /** How many of the holds want renewals. */
  final AtomicInteger watchers = new AtomicInteger();

  /** The loss, or null after a release or an export. */
  final CompletableFuture<LockLostException> outcome = new CompletableFuture<>();

  /** Completes when the last hold's release has ended, even after a loss. */
  final CompletableFuture<Void> released = new CompletableFuture<>();

  /** Runs on a loss, before the holder hears of it. It must be quick. */
  volatile Runnable onLoss = () -> {};

  private final Lease maxHold;
  private volatile Terms terms;

  /** The last lease that had the grant's own length. It times the renewals and the notice. */
  private volatile Lease regular;

  /** Why the last renewal failed, or null. */
  private volatile IOException failure;

  private volatile boolean isRenewing;
  private volatile long pausedUntil = System.nanoTime();

  /** Only the timer's thread uses it. */
  private Future<?> alarm;

  /** Held while the listener is told of a loss, so that it hears before the holder. */
  private final ReentrantLock ending = new ReentrantLock();

  private volatile boolean ended;
  private volatile LockLostException loss;

  Watchdog(Session session, Owner owner, Terms terms, Lease first, Binding binding) {
    this.session = session;
    this.owner = owner;
    this.terms = terms;
    this.binding = binding;
    lease = new AtomicReference<>(first);
    regular = first;
    maxHold = new Lease(terms.maxHold);
  }

  void start() {
    watchers.set(terms.watchdog ? 1 : 0);
    session.watchdogs.add(this);
    lookIfDueSoon();
  }

  private long timeToLoss() {
    long toNotice = lease.get().timeLeft() - terms.noticeFor(regular.length);
    return session.closed ? 0 : Math.min(toNotice, maxHold.timeLeft());
  }

  private long timeToRenewal() {
    long toThird = regular.timeLeft() - regular.length * 2 / 3;
    boolean mayRenew = watchers.get() > 0 && !isRenewing;
    return mayRenew ? Math.max(toThird, Clock.until(pausedUntil)) : Clock.FOREVER;
  }

  private void lookIfDueSoon() {
    if (Math.min(timeToLoss(), timeToRenewal()) < HORIZON && !hasEnded()) {
      session.threads.timer.execute(this::look);
    }
  }

  /** Starts what is due, and sets the alarm. It runs on the timer's thread, so it never blocks. */
  void look() {
    if (alarm != null) {
      alarm.cancel(false);
    }
    if (ended) {
      return;
    } else if (timeToLoss() <= 0) {
      session.threads.workers.execute(this::lookIfDueSoon);
      return;
    } else if (timeToRenewal() <= 0) {
      isRenewing = true;
      String server = session.router.lastPrimaryOf(owner.keys.get(0));
      var unused = session.threads.inTurn(session.renewals.join(server), this::keepAlive, it -> {});
    }
    long next = Math.min(timeToLoss(), timeToRenewal());
    alarm = next < HORIZON ? session.threads.timer.schedule(this::look, next, NANOSECONDS) : null;
  }

  private Void keepAlive() {
    try {
      regular = renew(terms, Use.RENEWAL);
    } catch (RuntimeException e) {
      pausedUntil = Clock.in(Math.min(regular.length / 20, Clock.SECOND));
      if (!hasEnded()) {
        Session.LOG.warn("a renewal of {} failed: {}", owner.keys, e.getMessage());
      }
    } finally {
      isRenewing = false;
      lookIfDueSoon();
    }
    return null;
  }

  /** Notes a new hold. It renews, unless the watchdog already does all that the hold wants. */
  void enter(Terms hold, boolean asksServer) {
    check();
    boolean isWatched = watchers.get() > 0;
    if (asksServer || !hold.watchdog || !isWatched) {
      Terms asked = terms.withLease(Duration.ofNanos(hold.lease), hold.clamps);
      Lease renewed = renew(asked, Use.CALL);
      if (hold.watchdog && !isWatched) {
        terms = asked.with(copy -> copy.notice = hold.notice);
        regular = renewed;
      }
    }
    if (hold.watchdog && watchers.getAndIncrement() == 0) {
      lookIfDueSoon();
    }
  }

  void renew(Duration length) {
    renew(terms.withLease(length, false), Use.CALL);
  }

  /** Returns the lease that it got, but no more of it than it asked for. */
  private Lease renew(Terms asked, Use use) {
    if (binding != null) {
      binding.inUse.lock();
    }
    try {
      Lease sent = null;
      long ttl = Long.MAX_VALUE;
      for (int at = 0; at < owner.keys.size(); at++) {
        Call call = newCall(at);
        call.use = use;
        call.onFailure = e -> failure = Replies.moreTelling(failure, e);
        ttl = Math.min(ttl, renewKey(call, at, asked));
        sent = at == 0 ? call.sent : sent;
      }
      Lease renewed = sent.after(0, asked.safePart(ttl));
      lease.updateAndGet(old -> renewed.end() - old.end() > 0 ? renewed : old);
      failure = null;
      return sent.after(0, Math.min(renewed.length, asked.lease));
    } finally {
      if (binding != null) {
        binding.inUse.unlock();
      }
    }
  }

  /** Returns the time left, in milliseconds. */
  private long renewKey(Call call, int at, Terms asked) {
    if (binding != null) {
      try {
        call.binding = binding;
        Object reply = send(call, owner.bind(at, asked));
        binding.confirm(at);
        return Replies.number(reply, 2);
      } catch (RefusedException e) {
        // A full server refuses every acquire. A plain renewal leaves the binding as it is.
        if (!e.code().equals("OOM")) {
          throw e;
        }
        call.binding = null;
      }
    }
    return (Long) send(call, owner.renew(at, asked));
  }

  Call newCall(int keyIndex) {
    Call call = new Call(session, owner, keyIndex);
    // A short lease must leave time to resend on another connection.
    call.patience = Math.min(call.patience, Math.max(regular.length / 4, Call.LEAST_PATIENCE));
    call.guard = this::check;
    return call;
  }

  /** Sends nothing once the grant has ended. A loss is final, even if a reply comes after it. */
  Object send(Call call, List<String> command) {
    try {
      return call.send(command);
    } catch (RefusedException e) {
      if (Replies.showsLoss(e.code())) {
        end(() -> new LockLostException(owner.keys, Reason.NOT_HELD, e.getMessage()));
      }
      throw e;
    } finally {
      check();
    }
  }

  /** The lease that whoever resumes the grant is to ask for. */
  long leaseToExport() {
    return terms.clamps ? regular.length : terms.lease;
  }

  /** It reads the clocks, so after a pause of the process it knows before the timer does. */
  boolean hasEnded() {
    boolean isOver = ended || timeToLoss() <= 0;
    if (isOver) {
      end(this::lapse);
    }
    return isOver;
  }

  private LockLostException lapse() {
    IOException last = failure;
    String why;
    if (session.closed) {
      return new LockLostException(owner.keys, Reason.CLIENT_CLOSED, "its client was closed");
    } else if (maxHold.timeLeft() == 0) {
      return new LockLostException(owner.keys, Reason.MAX_HOLD, "its maximum hold is over");
    } else if (last != null) {
      why = last.getMessage();
    } else if (watchers.get() == 0) {
      why = "its renewal is manual";
    } else {
      why = isRenewing ? "the server did not answer" : "this process was paused";
    }
    return new LockLostException(owner.keys, Reason.NOT_RENEWED, "not renewed: " + why);
  }

  /** Throws unless the holder can count on the lock. */
  void check() {
    if (hasEnded()) {
      throwIfLost();
      throw new IllegalStateException("the lock " + owner.keys + " has been released or exported");
    }
  }

  boolean isLost() {
    return hasEnded() && loss != null;
  }

  void throwIfLost() {
    if (isLost()) {
      throw loss.copy();
    }
  }

  /** For a release or an export. A loss that has come first stands. */
  void stop() {
    if (!hasEnded()) {
      end(() -> null);
    }
  }

  private void end(Supplier<LockLostException> cause) {
    ending.lock();
    try {
      if (!ended) {
        ended = true;
        session.watchdogs.remove(this);
        announce(cause.get());
      }
    } finally {
      ending.unlock();
    }
  }

  /** Does nothing if it is null, or if there has been a loss. */
  void announce(LockLostException lost) {
    if (lost == null || loss != null) {
      return;
    }
    loss = lost;
    onLoss.run();
    if (watchers.get() == 0 && lost.reason() == Reason.NOT_RENEWED) {
      // Leaving a fixed lease to run out is a usual way to use one.
      Session.LOG.info(lost.getMessage());
    } else {
      Session.LOG.warn(lost.getMessage());
    }
    session.report(to -> to.onLoss(owner.keys, owner.name, lost.reason()));
    outcome.complete(lost);
    if (binding != null) {
      // Any sooner could let the next holder in while this one is winding up.
      long delay = session.closed ? 0 : lease.get().timeLeft();
      delayedExecutor(delay, NANOSECONDS, session.threads.workers)
          .execute(() -> binding.end(false));
    }
  }

  CompletableFuture<Void> releaseOrEndOfLease() {
    return released.completeOnTimeout(null, lease.get().timeLeft(), NANOSECONDS);
  }

  CompletableFuture<LockLostException> lost() {
    return outcome.thenApplyAsync(
        lost -> {
          if (lost == null) {
            throw new CancellationException("the grant ended without a loss");
          }
          return lost.copy();
        },
        session.threads.workers);
  }
}
