package io.holdfast;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.holdfast.internal.Clock;
import io.holdfast.internal.Link;
import io.holdfast.internal.Router;
import io.holdfast.internal.Use;
import io.holdfast.spi.Address;
import io.holdfast.spi.ErrorReply;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.Supplier;

/** One request, sent until it is answered. Every request must therefore be safe to repeat. */
final class Call {
  private static final int MAX_REDIRECTS = 5;

  /** What one attempt sends. */
  static final class Request {
    final List<List<String>> commands;
    final long blocksFor;

    Request(List<List<String>> commands, long blocksFor) {
      this.commands = commands;
      this.blocksFor = blocksFor;
    }
  }

  /** The replies to the attempt that succeeded. */
  static final class Answer {
    final List<Object> replies;

    /** Leases are counted from here. */
    final long sentAt;

    final Address node;

    Answer(List<Object> replies, long sentAt, Address node) {
      this.replies = replies;
      this.sentAt = sentAt;
      this.node = node;
    }
  }

  private final Session session;
  private final Router router;
  private final Subject subject;
  private final Resends resends;
  private boolean releases;
  private Use use = Use.PROMPT;
  private boolean checksLink;
  private boolean keepsLink;

  /** The connection in use. Between attempts there is one only if {@link #keepsLink}. */
  private Link link;

  /** The connection to which the grant was bound when the call began. */
  private Link boundLink;

  private boolean inDoubt;

  /** A call that is resent for the session's timeout beyond {@code waitEndsAt}. */
  Call(Session session, Subject subject, long waitEndsAt) {
    this(session, subject, new Resends(session.timeout, waitEndsAt + session.timeout));
  }

  Call(Session session, Subject subject) {
    this(session, subject, Clock.now());
  }

  Call(Session session, Subject subject, Resends resends) {
    this.session = session;
    this.router = session.router;
    this.subject = subject;
    this.resends = resends;
  }

  /** Each key of a release matters, so one that is gone ends no resending for the others. */
  Call releasing() {
    releases = true;
    return this;
  }

  /** The default is {@link Use#PROMPT}. */
  Call as(Use purpose) {
    use = purpose;
    return this;
  }

  /** Keeps a connection that had closed from putting the call {@linkplain #isInDoubt in doubt}. */
  Call checkingLink() {
    checksLink = true;
    return this;
  }

  /** Begins on this connection, if there is one, and keeps the last for {@link #takeLink}. */
  Call keepingLink(Link bound) {
    keepsLink = true;
    link = boundLink = bound;
    return as(Use.URGENT);
  }

  Link takeLink() {
    Link taken = link;
    link = null;
    return taken;
  }

  /** Whether the connection is still the one that {@link #keepingLink} was given. */
  boolean isOnBoundLink() {
    return link != null && link == boundLink;
  }

  /** Whether a request may have taken effect without a reply that says so. */
  boolean isInDoubt() {
    return inDoubt;
  }

  Answer send(List<List<String>> commands) {
    return send(() -> new Request(commands, 0));
  }

  Answer send(Supplier<Request> request) {
    return Interrupts.defer(() -> sendInterruptibly(request));
  }

  Answer sendInterruptibly(Supplier<Request> request) throws InterruptedException {
    while (true) {
      try {
        return followRedirects(request);
      } catch (IOException failure) {
        router.checkNotClosed();
        long pause = resends.pauseAfter(failure, subject.keys);
        Session.LOG.info("resending a request for {}: {}", subject.keys, failure.getMessage());
        session.report(to -> to.onResend(subject.keys, subject.owner, Resends.code(failure)));
        NANOSECONDS.sleep(pause);
        // A deposed primary can go on replying that it lacks replicas.
        if (link != null && router.isReplaced(link.address(), resends.replyTimeout())) {
          distrust();
        }
      }
    }
  }

  private Answer followRedirects(Supplier<Request> request)
      throws IOException, InterruptedException {
    Address target = null;
    boolean asking = false;
    for (int redirects = 0; ; redirects++) {
      Interrupts.check();
      connect(target);
      try {
        return exchange(request, asking);
      } catch (IOException failure) {
        if (!isRedirect(failure) || redirects == MAX_REDIRECTS) {
          throw giveUpAttempt(failure);
        }
        target = redirection(failure.getMessage());
        asking = "ASK".equals(Resends.code(failure));
        if (!asking) {
          router.slotMoved(subject.firstKey(), target);
        }
        takeLink().putBack();
      } finally {
        if (link != null && !keepsLink) {
          takeLink().putBack();
        }
      }
    }
  }

  private void connect(Address target) throws IOException, InterruptedException {
    if (link != null && !link.isOpen()) {
      takeLink().close();
    }
    if (link == null) {
      long timeout = resends.replyTimeout();
      link =
          target == null
              ? router.linkFor(subject.firstKey(), timeout, use)
              : router.linkTo(target, timeout, use);
    }
  }

  private IOException giveUpAttempt(IOException failure) {
    Address node = link.address();
    String code = Resends.code(failure);
    // A slow replica is no reason to close the connection to which a grant is bound.
    boolean isForReplicas =
        code != null && Set.of("NOQUORUM", "NOREPLICAS", "UNCONFIRMED").contains(code);
    if (Resends.mayPass(failure) && !(isForReplicas && isOnBoundLink())) {
      distrust();
    }
    return code != null ? failure : new IOException(node + ": " + failure.getMessage(), failure);
  }

  private void distrust() {
    Link suspect = takeLink();
    suspect.close();
    router.distrust(suspect.address());
  }

  private static boolean isRedirect(Object outcome) {
    return "MOVED".equals(Resends.code(outcome)) || "ASK".equals(Resends.code(outcome));
  }

  /** Reads {@code MOVED slot host:port}. */
  private Address redirection(String error) {
    int colon = error.lastIndexOf(':');
    String host = error.substring(error.lastIndexOf(' ') + 1, colon);
    return link.address().sibling(host, Integer.parseInt(error.substring(colon + 1)));
  }

  private Answer exchange(Supplier<Request> supplier, boolean asking)
      throws IOException, InterruptedException {
    if (checksLink) {
      link.checkOpen(resends.replyTimeout());
    }
    Request request = supplier.get();
    boolean wasInDoubt = inDoubt;
    inDoubt = true;
    long sentAt = Clock.now();
    List<Object> replies = roundTrip(request, asking);
    List<ErrorReply> errors = new ArrayList<>();
    for (Object reply : replies) {
      if (reply instanceof ErrorReply) {
        errors.add((ErrorReply) reply);
      }
    }
    if (!errors.isEmpty()) {
      inDoubt = wasInDoubt || leavesDoubt(errors, replies.size());
      long redirected = errors.stream().filter(Call::isRedirect).count();
      // Following the redirection would ask the other node for keys that are still here.
      throw redirected > 0 && redirected < replies.size()
          ? new ErrorReply("TRYAGAIN only some of the keys have moved to another node")
          : errors.stream().filter(this::mustBeResent).findFirst().orElse(errors.get(0));
    }
    inDoubt = wasInDoubt;
    return new Answer(replies, sentAt, link.address());
  }

  private boolean mustBeResent(ErrorReply error) {
    return releases && Resends.mayPass(error);
  }

  /** Whether the request will be sent again, although a part of it may have run. */
  private static boolean leavesDoubt(List<ErrorReply> errors, int commands) {
    return errors.stream().allMatch(Resends::mayPass)
        && (errors.size() < commands
            || errors.stream()
                .map(ErrorReply::code)
                .anyMatch(Set.of("UNCONFIRMED", "UNBLOCKED")::contains));
  }

  private List<Object> roundTrip(Request request, boolean asking)
      throws IOException, InterruptedException {
    long timeout = request.blocksFor + resends.replyTimeout();
    if (request.blocksFor == 0 || subject.owner == null) {
      return link.exchange(request.commands, asking, timeout);
    }
    QueueCheck check = new QueueCheck(session, subject, link);
    check.start();
    try {
      List<Object> replies = link.exchange(request.commands, asking, timeout);
      if (check.stop()) {
        return replies;
      }
    } catch (IOException e) {
      if (check.stop()) {
        throw e;
      }
    } finally {
      check.stop();
    }
    throw new IOException("the wait is no longer in the queue");
  }
}
