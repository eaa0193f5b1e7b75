package io.holdfast;

import io.holdfast.LockLostException.Reason;
import io.holdfast.internal.Clock;
import io.holdfast.internal.Link;
import io.holdfast.internal.Use;
import io.holdfast.spi.Address;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Supplier;

/** One owner's time in a lock: what its holds and the watchdog share. */
final class Tenure implements Renewals.Renewable {
  final Session session;
  final Subject subject;
  final List<Long> tokens;
  final Standing standing;

  /** Held for the whole of a change of count, so that the server sees the counts in order. */
  private final ReentrantLock counting = new ReentrantLock();

  private int holds = 1;

  /** Held while the bound connection is in use. */
  private final ReentrantLock binding = new ReentrantLock();

  /** The connection to which an ephemeral grant is bound, if that is open. */
  private final AtomicReference<Link> boundLink;

  Tenure(
      Session session, Subject subject, List<Long> tokens, Lease lease, Address node, Link bound) {
    this.session = session;
    this.subject = subject;
    this.tokens = tokens;
    this.boundLink = new AtomicReference<>(bound);
    this.standing = new Standing(session, subject, lease, node, this);
  }

  static Grant resume(Session session, Ticket ticket) {
    Terms terms = new Terms().withLease(ticket.lease);
    Subject subject = ticket.subject;
    Call.Answer answer;
    try {
      answer = new Call(session, subject).send(subject.renew(ticket.tokens, terms.lease));
    } catch (RefusedException refusal) {
      if (!showsLoss(refusal)) {
        throw refusal;
      } else if (ticket.tokens.size() > 1) {
        // The other keys have just been renewed, for nobody.
        new Withdrawal(session, subject).begin();
      }
      throw new LockLostException(subject.keys, Reason.NOT_HELD);
    }
    Lease lease = new Lease(terms, answer.sentAt, terms.lease, Clock.now());
    return Grant.first(
        new Tenure(session, subject, ticket.tokens, lease, answer.node, null), terms);
  }

  /** Starts the watchdog. The reply may have been so slow that nothing is left of the lease. */
  void start() {
    session.renewals.register(this);
    if (standing.read(Lease::hasEnded)) {
      release(new Terms(), 0);
    }
    if (terms().isEphemeral()) {
      var unused = standing.lost().thenRun(this::closeBoundLinkAtLeaseEnd);
    }
  }

  /** Any sooner could let the next holder in while this one is winding up. */
  private void closeBoundLinkAtLeaseEnd() {
    var unused = session.threads.at(standing.read(Lease::safeUntil), () -> unbind(false));
  }

  private void unbind(boolean reusable) {
    Link link = boundLink.getAndSet(null);
    if (link != null && reusable) {
      link.putBack();
    } else if (link != null) {
      link.close();
    }
  }

  private Terms terms() {
    return standing.read(Lease::terms);
  }

  private static boolean showsLoss(RefusedException refusal) {
    return refusal.code().equals("NOTHELD") || refusal.code().equals("WRONGTYPE");
  }

  private Resends resendsWithinLease() {
    long timeout = Math.min(session.timeout, terms().period() / 2);
    long giveUpAt = Math.min(standing.read(Lease::givesUpAt), Clock.now() + session.timeout);
    return new Resends(timeout, giveUpAt);
  }

  private Call callWithinLease() {
    return new Call(session, subject, resendsWithinLease());
  }

  /** Sends nothing once the lock is lost, and takes note of a reply that shows a loss. */
  private Call.Answer sendWhileHeld(Call call, Supplier<List<List<String>>> commands) {
    standing.check();
    try {
      Call.Answer answer =
          call.send(
              () -> {
                standing.check();
                return new Call.Request(commands.get(), 0);
              });
      standing.answeredBy(answer.node);
      return answer;
    } catch (RefusedException refusal) {
      if (!showsLoss(refusal)) {
        throw refusal;
      }
      standing.update(lease -> lease.end(Reason.NOT_HELD));
      throw standing.ended();
    }
  }

  void renew(long asked) {
    if (terms().isEphemeral()) {
      // An interrupt of the caller's thread would close the bound connection.
      join(
          session.threads.cancellable(
              CompletableFuture.completedFuture(true), () -> renewBound(asked), none -> {}));
    } else {
      renewOn(callWithinLease(), asked);
    }
  }

  private static void join(CompletableFuture<?> work) {
    try {
      work.join();
    } catch (CompletionException e) {
      throw e.getCause() instanceof RuntimeException ? (RuntimeException) e.getCause() : e;
    }
  }

  private void renewOn(Call call, long asked) {
    Terms terms = terms();
    Call.Answer answer =
        sendWhileHeld(
            call,
            () ->
                terms.isEphemeral() && !call.isOnBoundLink()
                    ? subject.bind(tokens, asked, terms.linger)
                    : subject.renew(tokens, asked));
    standing.update(lease -> lease.extend(answer.sentAt, asked));
    standing.check();
  }

  private Void renewBound(long asked) {
    binding.lock();
    Call call = callWithinLease().keepingLink(boundLink.getAndSet(null));
    boolean renewed = false;
    try {
      renewOn(call, asked);
      renewed = true;
      return null;
    } finally {
      if (renewed || call.isOnBoundLink()) {
        boundLink.set(call.takeLink());
      } else {
        Optional.ofNullable(call.takeLink()).ifPresent(Link::close);
      }
      if (standing.read(Lease::hasEnded)) {
        closeBoundLinkAtLeaseEnd();
      }
      binding.unlock();
    }
  }

  @Override
  public void renewAlone() {
    long startedAt = Clock.now();
    try {
      Terms fitted = session.withLease(terms(), this::renewForWatchdog);
      standing.update(lease -> lease.renewed(startedAt, fitted));
    } catch (RuntimeException e) {
      if (!standing.read(Lease::hasEnded)) {
        Session.LOG.warn("a renewal of {} failed: {}", subject.keys, e.getMessage());
      }
      standing.update(lease -> lease.renewalFailed(Clock.now()));
    }
  }

  private Terms renewForWatchdog(Terms fitted) {
    if (fitted.isEphemeral()) {
      renewBound(fitted.lease);
    } else {
      renewOn(callWithinLease().as(Use.URGENT), fitted.lease);
    }
    return fitted;
  }

  @Override
  public Renewals.Plain plainRenewal() {
    Terms terms = terms();
    if (tokens.size() > 1 || terms.isEphemeral() || standing.read(Lease::hasEnded)) {
      return null;
    }
    return new Renewals.Plain(
        subject.renew(tokens, terms.lease).get(0),
        resendsWithinLease().replyTimeout(),
        sentAt ->
            standing.update(
                lease -> {
                  lease.extend(sentAt, terms.lease);
                  lease.renewed(sentAt, terms);
                }));
  }

  @Override
  public void clientClosed() {
    standing.update(lease -> lease.end(Reason.CLIENT_CLOSED));
  }

  void downgrade() {
    sendWhileHeld(callWithinLease(), () -> subject.downgrade(tokens));
    standing.check();
  }

  /** If it fails, the server's count may be too high, which the next release corrects. */
  void enter(Terms nested) {
    counting.lock();
    try {
      session.withLease(nested, this::sendEntry);
      standing.check();
      holds++;
    } finally {
      counting.unlock();
    }
  }

  private Void sendEntry(Terms nested) {
    Call.Answer answer =
        sendWhileHeld(callWithinLease(), () -> subject.enter(tokens, nested, holds + 1));
    standing.update(lease -> lease.enter(nested, answer.sentAt));
    return null;
  }

  /** Stops looking after the grant, and releases nothing. */
  String export() {
    counting.lock();
    try {
      standing.check();
      if (holds > 1 || terms().isEphemeral()) {
        throw new IllegalStateException(
            "only a grant that has one hold and is not ephemeral can be exported");
      }
      standing.update(lease -> lease.end(null));
      throwIfLost();
      standing.settle(null);
      return new Ticket(Duration.ofNanos(terms().lease), subject, tokens).toText();
    } finally {
      counting.unlock();
    }
  }

  /**
   * Gives up a hold, whatever the server says. After the last, the lock is free in {@code delay}.
   */
  void release(Terms hold, long delay) {
    counting.lock();
    try {
      if (--holds == 0) {
        releaseLast(delay);
      } else {
        standing.update(lease -> lease.leave(hold));
        Call call = new Call(session, subject).releasing();
        sendWhileHeld(call, () -> subject.release(tokens, holds, 0));
      }
    } finally {
      counting.unlock();
    }
  }

  /** A grant that counts as lost is released too, since the server may still have some of it. */
  private void releaseLast(long delay) {
    long now = Clock.now();
    standing.update(lease -> lease.end(null));
    long keptUntil = standing.read(lease -> lease.keptUntil(delay, now));
    Reason loss = standing.read(Lease::loss);
    Call call = new Call(session, subject).releasing().checkingLink();
    RuntimeException failure = null;
    try {
      call.send(() -> new Call.Request(subject.release(tokens, 0, Clock.until(keptUntil)), 0));
    } catch (RefusedException refusal) {
      if (!showsLoss(refusal)) {
        failure = refusal;
      } else if (loss == null && !call.isInDoubt()) {
        // If it is in doubt, an earlier attempt has most likely freed it.
        loss = Reason.NOT_HELD;
        standing.announce(loss);
      }
    } catch (RuntimeException e) {
      failure = e;
    }
    // If the release failed, closing this connection is another way to end the grant.
    unbind(failure == null);
    standing.settle(loss);
    Duration held = Duration.ofNanos(now - standing.read(Lease::beganAt));
    session.report(to -> to.onHold(subject.keys, subject.owner, held));
    if (loss != null) {
      throw new LockLostException(subject.keys, loss);
    } else if (failure != null) {
      throw failure;
    }
  }

  private void throwIfLost() {
    if (standing.read(Lease::loss) != null) {
      throw standing.ended();
    }
  }
}
