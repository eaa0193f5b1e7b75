package io.holdfast;

import io.holdfast.internal.Clock;
import io.holdfast.internal.Link;
import io.holdfast.internal.Replies;
import io.holdfast.internal.Use;
import java.io.IOException;
import java.util.concurrent.Future;

/**
 * Closes a waiting connection that may have gone silent: one whose owner the present primary does
 * not list as a waiter.
 */
final class QueueCheck {
  static final long INTERVAL = 2 * Clock.SECOND;

  /** The owner may have left the queue with a grant, which gets this long to arrive. */
  private static final long GRACE = 50 * Clock.MILLISECOND;

  private final Session session;
  private final Subject subject;
  private final Link link;
  private Future<?> alarm;
  private boolean stopped;
  private boolean gaveUp;

  QueueCheck(Session session, Subject subject, Link link) {
    this.session = session;
    this.subject = subject;
    this.link = link;
  }

  void start() {
    after(INTERVAL, this::check);
  }

  /** Tells whether the connection has been left alone. */
  synchronized boolean stop() {
    stopped = true;
    alarm.cancel(false);
    return !gaveUp;
  }

  private synchronized void after(long delay, Runnable step) {
    if (!stopped) {
      alarm = session.threads.at(Clock.now() + delay, step);
    }
  }

  private void check() {
    if (Interrupts.defer(this::isQueued)) {
      start();
    } else {
      after(GRACE, this::giveUp);
    }
  }

  private void giveUp() {
    synchronized (this) {
      if (stopped) {
        return;
      }
      gaveUp = true;
    }
    link.close();
  }

  private boolean isQueued() throws InterruptedException {
    long timeout = Math.min(session.timeout, INTERVAL) / 2;
    try {
      if (session.router.isReplaced(link.address(), timeout)) {
        return false;
      }
      Link other = session.router.linkTo(link.address(), timeout, Use.PROMPT);
      try {
        Object info = other.query(timeout, "LOCK.INFO", subject.firstKey(), "OWNER", subject.owner);
        return !Replies.list(Replies.field(info, "waiters")).isEmpty();
      } finally {
        other.putBack();
      }
    } catch (IOException e) {
      // A user who may not ask has only the waiting connection to go by.
      return !Resends.mayPass(e);
    } catch (IllegalStateException clientClosed) {
      return false;
    }
  }
}
