package io.holdfast;

import io.holdfast.LockLostException.Reason;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicInteger;

/** What the nested holds of one grant share. They are counted here, and the server sees one. */
final class Holds {
  final Watchdog watchdog;
  private final Session session;
  private final Owner owner;

  /** A copy of the acquire may still be on its way, so the release must bar it. */
  final boolean bars;

  private final long grantedAt = System.nanoTime();

  /** It never rises from 0. */
  private final AtomicInteger count = new AtomicInteger(1);

  /** The first hold's, but shared after a downgrade. */
  private volatile Terms terms;

  /** The text of an exported grant has no mode, so only the server knows it. */
  private boolean isResumed;

  Holds(Watchdog watchdog, Terms terms, boolean bars) {
    this.watchdog = watchdog;
    this.session = watchdog.session;
    this.owner = watchdog.owner;
    this.terms = terms;
    this.bars = bars;
    watchdog.start();
  }

  static Grant resume(Session session, ExportedGrant exported) {
    session.checkOpen();
    Terms terms = new Terms().withLease(exported.lease, false);
    // Nobody counts on this first lease before the renewal has made it good.
    Watchdog watchdog = new Watchdog(session, exported.owner, terms, new Lease(terms.lease), null);
    try {
      watchdog.renew(exported.lease);
    } catch (LockLostException e) {
      if (e.reason() == Reason.NOT_HELD && exported.owner.keys.size() > 1) {
        new Release(session, exported.owner, System.nanoTime(), false).sendInBackground();
      }
      throw e;
    }
    Holds holds = new Holds(watchdog, terms, false);
    holds.isResumed = true;
    return new Grant(holds, terms, false);
  }

  Grant enter(Terms hold, boolean asksServer) {
    watchdog.check();
    if (!terms.covers(hold)) {
      throw RefusedException.upgradeOf(owner.keys);
    }
    for (int at = 0; isResumed && at < owner.keys.size(); at++) {
      watchdog.send(watchdog.newCall(at), owner.reenter(at, hold));
    }
    watchdog.enter(hold, asksServer);
    if (count.getAndUpdate(holds -> holds == 0 ? 0 : holds + 1) == 0) {
      throw new IllegalStateException("the lock " + owner.keys + " has been released or exported");
    }
    return new Grant(this, hold, true);
  }

  void downgrade() {
    // First, because even a downgrade that fails may have let readers in.
    terms = terms.inMode(true, Terms.NO_LIMIT, terms.weight);
    for (int at = 0; at < owner.keys.size(); at++) {
      watchdog.send(watchdog.newCall(at), owner.downgrade(at));
    }
  }

  void dropMinHold() {
    terms = terms.with(copy -> copy.minHold = 0);
  }

  /** Stops looking after the grant, and releases nothing. */
  String export() {
    watchdog.check();
    if (terms.isEphemeral() || !count.compareAndSet(1, 0)) {
      throw new IllegalStateException(
          "only a grant that has one hold and is not ephemeral can be exported");
    }
    watchdog.stop();
    if (watchdog.isLost()) {
      count.set(1);
      watchdog.throwIfLost();
    }
    watchdog.outcome.complete(null);
    return new ExportedGrant(Duration.ofNanos(watchdog.leaseToExport()), owner).toText();
  }

  /** Gives up a hold, even if it throws. After the last, the lock is free in {@code delay}. */
  void release(Terms hold, long delay) {
    try {
      if (count.decrementAndGet() == 0) {
        releaseLast(delay);
      } else if (!watchdog.hasEnded() && hold.watchdog) {
        watchdog.watchers.decrementAndGet();
      }
    } finally {
      // A loss matters more than a failure to release.
      watchdog.throwIfLost();
    }
  }

  /** A grant that counts as lost is released too, since the server may still have some of it. */
  private void releaseLast(long delay) {
    // First, so that whoever closes the client sees either the grant or its release.
    session.blockingReleases.incrementAndGet();
    watchdog.stop();
    long held = System.nanoTime() - grantedAt;
    // A holder that only outlasted its client has done its work, so it still keeps others out.
    long wanted = watchdog.isLost() && !session.closed ? 0 : delay;
    long keptUntil = Clock.in(Math.max(wanted, terms.minHold - held));
    boolean isReleased = false;
    try {
      String gone = new Release(session, owner, keptUntil, bars).send();
      isReleased = gone == null;
      if (gone != null) {
        watchdog.announce(new LockLostException(owner.keys, Reason.NOT_HELD, gone));
      }
    } finally {
      session.blockingReleases.decrementAndGet();
      if (watchdog.binding != null) {
        watchdog.binding.end(isReleased);
      }
      watchdog.outcome.complete(null);
      watchdog.released.complete(null);
      session.report(to -> to.onHold(owner.keys, owner.name, Duration.ofNanos(held)));
    }
  }
}
