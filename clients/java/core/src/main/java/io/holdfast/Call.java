package io.holdfast;

import static io.holdfast.spi.ErrorReply.codeOf;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.holdfast.Pool.Use;
import io.holdfast.internal.Interrupts;
import io.holdfast.spi.Connection;
import io.holdfast.spi.ErrorReply;
import java.io.IOException;
import java.net.SocketTimeoutException;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** One thing that is asked of the server about one key, with all of its resends. */
final class Call {
  /** How late the reply to a wait may be. The server keeps an absent waiter's place for 2 s. */
  private static final long WAIT_PATIENCE = 3 * Clock.SECOND / 2;

  static final long LEAST_PATIENCE = 250 * Clock.MILLISECOND;
  private static final long LONGEST_PAUSE = 250 * Clock.MILLISECOND;
  private static final int MOST_REDIRECTIONS = 5;

  /** Makes each copy of a request, which may block for the slice. */
  interface Command {
    List<String> words(long slice, boolean isLastSlice);
  }

  private final Session session;
  private final Owner owner;
  private final String key;

  // Whoever makes the call may set these before sending.
  long waitEnds = System.nanoTime();
  long giveUpAt;

  /** How late a reply may be before its connection counts as silent. */
  long patience;

  Use use = Use.CALL;

  /** Runs before each copy, and throws if the call is no longer wanted. */
  Runnable guard = () -> {};

  Consumer<IOException> onFailure = failure -> {};

  /** Gets the connection on which an ephemeral lock is granted or renewed. */
  Binding binding;

  /** Whether to test an idle connection first, so that a closed one does not set mayHaveRun. */
  boolean probes;

  /** Whether an interrupt aborts a request that has been sent. */
  boolean isInterruptible;

  /**
   * Gives the commands to write behind an unanswered request, if the call gives up. May be null.
   */
  Supplier<List<List<String>>> undo;

  /** When the last copy was sent, as a lease of no length. */
  Lease sent;

  /** A copy failed, but may have taken effect. */
  boolean mayHaveRun;

  /** A copy got no reply, so it may still be on its way. */
  boolean isUnanswered;

  /** The connection that awaits a reply. If an abort takes it out first, the abort closes it. */
  private final AtomicReference<Connection> inFlight = new AtomicReference<>();

  /** The last connection that went silent, kept for {@link #undo}. A new one could not log in. */
  private Connection silent;

  // Of the copy that is being sent.
  private String address;
  private long patienceNow;

  /** Why the call is being resent, or null once the server has answered. */
  private IOException failure;

  /** The last copy's error may mean that its connection leads to the wrong node. */
  private boolean wantsNewConnection;

  private long pause;

  Call(Session session, Owner owner, int keyIndex) {
    this.session = session;
    this.owner = owner;
    key = owner.keys.get(keyIndex);
    giveUpAt = waitEnds + session.timeout;
    patience = session.timeout / 2;
  }

  /** Makes this a call that may wait until then, and that ends when the client closes. */
  void waitUntil(long time) {
    waitEnds = time;
    giveUpAt = time + session.timeout;
    guard = session::checkOpen;
    session.waits.add(this);
  }

  /** Must follow {@link #waitUntil}. */
  void endWait(boolean gaveUp) {
    if (silent != null) {
      silent.closeAfter(gaveUp ? undo.get() : List.of());
    }
    session.waits.remove(this);
  }

  /** Any thread may end the request that is under way. The call then fails for good. */
  void abort() {
    Connection connection = inFlight.getAndSet(null);
    if (connection != null) {
      connection.closeAfter(undo == null ? List.of() : undo.get());
    }
  }

  /** An interrupt stays set. */
  Object send(List<String> words) {
    return Interrupts.defer(() -> send((slice, isLastSlice) -> words));
  }

  Object send(Command command) throws InterruptedException {
    while (true) {
      try {
        return sendOnce(command);
      } catch (IOException e) {
        prepareResend(e);
      }
    }
  }

  Object sendOnce(Command command) throws IOException, InterruptedException {
    Interrupts.check();
    guard.run();
    // The lock may be free, so the first copy does not queue behind a crowd of waiters.
    long waitLeft = Clock.until(waitEnds);
    boolean waits =
        waitLeft > 0
            && session.waitConnections.tryAcquire(sent == null ? 0 : waitLeft, NANOSECONDS);
    try {
      Use share = waits ? Use.WAIT : use;
      long limit = Math.min(patience, Math.max(Clock.until(giveUpAt), LEAST_PATIENCE));
      patienceNow = waits ? Math.min(limit, WAIT_PATIENCE) : limit;
      address = session.router.primaryOf(key, failure == null ? null : address, patienceNow);
      boolean asks = false;
      for (int redirections = 0; ; redirections++) {
        try {
          return sendTo(session.router.pool(address), share, asks, command);
        } catch (ErrorReply e) {
          asks = codeOf(e).equals("ASK");
          if (!isRedirection(e) || redirections == MOST_REDIRECTIONS) {
            throw e;
          }
          address = session.router.redirect(address, e);
        }
      }
    } finally {
      if (waits) {
        session.waitConnections.release();
      }
    }
  }

  private static boolean isRedirection(IOException e) {
    return codeOf(e).equals("MOVED") || codeOf(e).equals("ASK");
  }

  private Object sendTo(Pool pool, Use share, boolean asks, Command command)
      throws IOException, InterruptedException {
    if (share == Use.CALL && !pool.calls.tryAcquire(patienceNow, NANOSECONDS)) {
      throw new IOException("no connection to " + address + " became free in time");
    }
    try {
      Connection bound = binding == null || wantsNewConnection ? null : binding.connectionTo(pool);
      wantsNewConnection = false;
      Connection connection = bound == null ? pool.take(share, patienceNow) : bound;
      try {
        Object reply = exchange(connection, share, asks, command);
        if (bound != null || (binding != null && reply != null)) {
          binding.moveTo(pool, connection);
        } else {
          pool.put(connection);
        }
        failure = null;
        return reply;
      } catch (IOException e) {
        setAside(pool, connection, bound != null, e);
        throw e;
      }
    } finally {
      if (share == Use.CALL) {
        pool.calls.release();
      }
    }
  }

  /** Decides what becomes of a connection after a failure. */
  private void setAside(Pool pool, Connection connection, boolean wasBound, IOException e) {
    boolean isSilent = e instanceof SocketTimeoutException;
    boolean isUnconfirmed = codeOf(e).equals("UNCONFIRMED");
    boolean isSound = !Replies.isTransient(e) || isRedirection(e) || isUnconfirmed;
    if (!isSound) {
      // The idle connections may be just as dead, or lead to the same deposed primary.
      pool.closeIdle();
      wantsNewConnection = !isSilent;
    }
    boolean mayBeBound = binding != null && owner.tokens != null && (isSilent || isUnconfirmed);
    if (wasBound || mayBeBound) {
      // To close it would cut the grant short.
      binding.moveTo(pool, connection);
    } else if (isSound) {
      pool.put(connection);
    } else if (isSilent && undo != null) {
      if (silent != null) {
        silent.close();
      }
      silent = connection;
    } else {
      connection.close();
    }
  }

  private Object exchange(Connection connection, Use share, boolean asks, Command command)
      throws IOException, InterruptedException {
    if (probes) {
      connection.probe(patienceNow);
    }
    if (asks) {
      connection.call(List.of("ASKING"), patienceNow);
    }
    long waitLeft = Clock.until(waitEnds);
    long slice = share == Use.WAIT ? Math.min(waitLeft, session.slice()) : 0;
    List<String> words = command.words(slice, slice == waitLeft);
    long timeout = slice + patienceNow;
    sent = new Lease(0);
    inFlight.set(connection);
    try {
      Object reply =
          isInterruptible
              ? Interrupts.aborting(this::abort, () -> connection.call(words, timeout))
              : connection.call(words, timeout);
      checkNotAborted();
      return reply;
    } catch (IOException e) {
      isUnanswered |= codeOf(e).isEmpty();
      mayHaveRun |= isUnanswered || codeOf(e).matches("UNCONFIRMED|UNBLOCKED");
      checkNotAborted();
      throw e;
    }
  }

  /** Even a reply that came in time counts for nothing, since the undoing may have followed it. */
  private void checkNotAborted() throws InterruptedException {
    if (inFlight.getAndSet(null) == null) {
      isUnanswered = mayHaveRun = true;
      session.checkOpen();
      Thread.interrupted();
      throw new InterruptedException();
    }
  }

  /** Pauses after a failure, or throws what the call ends with. */
  void prepareResend(IOException e) throws InterruptedException {
    onFailure.accept(e);
    if (!Replies.isTransient(e)) {
      throw new RefusedException(e.getMessage());
    }
    boolean isFirst = failure == null;
    failure = Replies.moreTelling(failure, e);
    pause = isFirst ? 4 * Clock.MILLISECOND : Math.min(2 * pause, LONGEST_PAUSE);
    if (Clock.until(giveUpAt) <= pause) {
      throw new UnavailableException(owner.keys, failure);
    } else if (isFirst) {
      Session.LOG.warn("resending a request for {}: {}", owner.keys, e.getMessage());
    } else {
      Session.LOG.debug("resending a request for {}: {}", owner.keys, e.getMessage());
    }
    session.report(
        to -> to.onResend(owner.keys, owner.name, codeOf(e).isEmpty() ? null : codeOf(e)));
    NANOSECONDS.sleep(ThreadLocalRandom.current().nextLong(pause / 2, pause));
  }
}
