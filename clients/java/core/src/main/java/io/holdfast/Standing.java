package io.holdfast;

import io.holdfast.LockLostException.Reason;
import io.holdfast.internal.Clock;
import io.holdfast.spi.Address;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import java.util.function.Function;

/** A grant's lease as time passes: its alarm, and the news of its loss. */
final class Standing {
  private final Session session;
  private final Subject subject;
  private final Renewals.Renewable grant;

  /** Whoever sees a loss passes through this, so no holder hears of it before the listener has. */
  private final ReentrantLock announcing = new ReentrantLock();

  private boolean announced;
  private volatile Consumer<Boolean> onLoss = watched -> {};

  // The rest is guarded by this object's monitor, under which nothing blocks.
  private final Lease lease;

  /** The server that answered last. */
  private Address node;

  private Future<?> alarm;
  private long alarmAt;

  /** Made when first asked for, which spares most releases a hand-off to another thread. */
  private CompletableFuture<LockLostException> lost;

  Standing(Session session, Subject subject, Lease lease, Address node, Renewals.Renewable grant) {
    this.session = session;
    this.subject = subject;
    this.lease = lease;
    this.node = node;
    this.grant = grant;
  }

  /** The one way to the lease. It reads the clock first, and announces an end afterwards. */
  <T> T read(Function<Lease, T> access) {
    T result;
    boolean justEnded;
    Reason loss;
    synchronized (this) {
      justEnded = !lease.hasEnded();
      lease.advance(Clock.now());
      result = access.apply(lease);
      justEnded &= lease.hasEnded();
      loss = lease.loss();
      setAlarm();
    }
    if (loss != null) {
      announce(loss);
    }
    if (justEnded) {
      session.renewals.unregister(grant);
      if (loss != null) {
        settle(loss);
      }
    }
    return result;
  }

  void update(Consumer<Lease> change) {
    read(
        it -> {
          change.accept(it);
          return null;
        });
  }

  synchronized void answeredBy(Address server) {
    node = server;
  }

  /** Throws unless the holder can count on the lock. */
  void check() {
    if (read(Lease::hasEnded)) {
      throw ended();
    }
  }

  /** What to throw for a lease that has ended. */
  RuntimeException ended() {
    Reason loss = read(Lease::loss);
    return loss == null
        ? new IllegalStateException("the lock " + subject.keys + " has been released or exported")
        : new LockLostException(subject.keys, loss);
  }

  synchronized CompletableFuture<LockLostException> lost() {
    if (lost == null) {
      lost = new CompletableFuture<>();
    }
    return lost.copy();
  }

  /** When the grant is lost, tells the task, which must be quick, whether it had a watchdog. */
  void onLoss(Consumer<Boolean> task) {
    onLoss = task;
    if (read(Lease::loss) != null) {
      task.accept(read(Lease::isWatched));
    }
  }

  void announce(Reason loss) {
    announcing.lock();
    try {
      if (!announced) {
        announced = true;
        String text = new LockLostException(subject.keys, loss).getMessage();
        boolean watched;
        synchronized (this) {
          watched = lease.isWatched();
        }
        if (watched || loss != Reason.NOT_RENEWED) {
          Session.LOG.warn(text);
        } else {
          // Leaving a fixed lease to run out is a usual way to use one.
          Session.LOG.info(text);
        }
        session.report(to -> to.onLoss(subject.keys, subject.owner, loss));
        onLoss.accept(watched);
      }
    } finally {
      announcing.unlock();
    }
  }

  /** Completes {@link #lost} with the loss, or cancels it if there was none. */
  synchronized void settle(Reason loss) {
    Consumer<CompletableFuture<LockLostException>> outcome =
        future -> {
          if (loss == null) {
            future.completeExceptionally(Unlost.INSTANCE);
          } else {
            future.complete(new LockLostException(subject.keys, loss));
          }
        };
    CompletableFuture<LockLostException> asked = lost;
    if (asked == null) {
      lost = new CompletableFuture<>();
      outcome.accept(lost);
    } else {
      session.threads.run(() -> outcome.accept(asked));
    }
  }

  private void setAlarm() {
    if (alarm != null && (lease.hasEnded() || alarmAt != lease.nextAlarm())) {
      alarm.cancel(false);
      alarm = null;
    }
    if (alarm == null && !lease.hasEnded()) {
      alarmAt = lease.nextAlarm();
      alarm = session.threads.ringAt(alarmAt, this::ring);
    }
  }

  /** On the timer's thread, which must not run the listener. */
  private synchronized void ring() {
    long now = Clock.now();
    if (now >= lease.givesUpAt()) {
      session.threads.run(() -> update(it -> {}));
    } else {
      if (lease.beginRenewal(now)) {
        session.renewals.add(node, grant);
      }
      setAlarm();
    }
  }

  /** One exception for all releases, since making one costs more than the rest of a release. */
  private static final class Unlost extends CancellationException {
    private static final long serialVersionUID = 1;

    @SuppressWarnings("StaticAssignmentOfThrowable") // It has no stack trace.
    static final Unlost INSTANCE = new Unlost();

    private Unlost() {
      super("the grant ended without a loss");
      setStackTrace(new StackTraceElement[0]);
    }
  }
}
