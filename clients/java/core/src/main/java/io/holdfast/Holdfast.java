package io.holdfast;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import io.holdfast.spi.Transport;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/**
 * A client for locks on one server, a Sentinel group or a cluster. Make one for the application,
 * and share it between threads. It connects when it is first used, with connections of its own.
 *
 * <pre>{@code
 * Holdfast holdfast = Holdfast.create(LettuceTransport.of(redisClient));
 * try (Grant grant = holdfast.lock("lock:report").acquire(Duration.ofSeconds(10))) {
 *   store.write(report, grant.token());
 * }
 * }</pre>
 *
 * <p>All waits share 128 connections. For each server, renewals have 16, and other calls 32. Each
 * ephemeral lock has one more.
 *
 * <p>Virtual threads can make every call. Futures complete on the client's own threads, where a
 * callback may block. Resends and losses go to the SLF4J logger {@code io.holdfast}.
 */
public final class Holdfast implements AutoCloseable {
  /** The most holders that a key can have. */
  private static final String EVERYONE = "100000";

  private final Session session;

  private Holdfast(Session session) {
    this.session = session;
  }

  /** A client with the default settings. */
  public static Holdfast create(Transport transport) {
    return builder(transport).build();
  }

  /** A transport serves one client, which closes it. */
  public static Builder builder(Transport transport) {
    return new Builder(transport);
  }

  /**
   * A lock on up to 1,000 keys, which are taken all together. In a cluster they must share a slot.
   */
  public NamedLock lock(String key, String... moreKeys) {
    List<String> keys = new ArrayList<>(NamedLock.checked(key));
    Collections.addAll(keys, requireNonNull(moreKeys, "a lock's key"));
    return lock(keys);
  }

  /** See {@link #lock(String, String...)}. */
  public NamedLock lock(List<String> keys) {
    return new NamedLock(session, NamedLock.checked(keys), new Terms());
  }

  /**
   * The holder with this id. {@link NamedLock#asLock} uses the current {@link Thread} as its id.
   */
  public ReentrantHolder holder(Object id) {
    return new ReentrantHolder(session, id, false);
  }

  /** The owner with this name, for a grant that passes between processes by that name alone. */
  public NamedOwner owner(String name) {
    return new NamedOwner(session, requireNonNull(name, "the owner's name"));
  }

  /** How many grants this client holds now. It never asks the server. */
  public int heldCount() {
    return session.watchdogs.size();
  }

  /**
   * Takes over a grant that was {@linkplain Grant#export exported}, and renews it from now on.
   *
   * @throws LockLostException if it is gone
   */
  public Grant resume(String text) {
    return Holds.resume(session, ExportedGrant.parse(text));
  }

  /** See {@link #resume}. */
  public CompletableFuture<Grant> resumeAsync(String text) {
    Threads threads = session.threads;
    return threads.inTurn(threads.senders.join(""), () -> resume(text), Grant::export);
  }

  /** Asks who holds a lock. */
  public LockInfo info(String key) {
    return new LockInfo(ask("LOCK.INFO", key, "COUNT", EVERYONE));
  }

  /** See {@link #info}. */
  public CompletableFuture<LockInfo> infoAsync(String key) {
    return session.threads.send(() -> info(key));
  }

  /** Follows the oldest holder of a key. */
  public LeaderWatch watch(String key) {
    return new LeaderWatch(session, key);
  }

  /**
   * Removes a lock's present holders and minimum holds, and tells whether there were any. They work
   * on until their next renewal tells them. The user needs the right to run {@code LOCK.BREAK}.
   */
  public boolean breakLock(String key) {
    // By token, because a resent LOCK.BREAK ALL could hit the next holder.
    List<Holder> entries = info(key).entries();
    entries.forEach(entry -> breakLock(key, entry.token()));
    return !entries.isEmpty();
  }

  /** Removes the holder with this token. It can be false if an earlier attempt did so. */
  public boolean breakLock(String key, long token) {
    return !Replies.list(ask("LOCK.BREAK", key, "TOKEN", Long.toString(token))).isEmpty();
  }

  /** See {@link #breakLock(String)}. */
  public CompletableFuture<Boolean> breakLockAsync(String key) {
    return session.threads.send(() -> breakLock(key));
  }

  private Object ask(String... command) {
    Owner onlooker = new Owner(NamedLock.checked(command[1]), null, null);
    return new Call(session, onlooker, 0).send(List.of(command));
  }

  /**
   * Closes the connections, after it has given releases and asynchronous calls up to the timeout to
   * end. Waits fail with {@link IllegalStateException}.
   *
   * <p>Grants that are still held count as lost, and are no longer renewed. They are not released,
   * since their holders may be at work. Each lasts its lease or its linger, unless its holder
   * releases it. So close the client after the last job that takes a lock.
   */
  @Override
  public void close() {
    session.close();
  }

  /** A client's settings. */
  public static final class Builder {
    /** The server takes 512 bytes, of which a colon and the UUID use 37. */
    private static final int MAX_LABEL_BYTES = 475;

    private final Transport transport;
    private String label;
    private long timeout = 5 * Clock.SECOND;
    private LockListener listener = new LockListener() {};

    private Builder(Transport transport) {
      this.transport = requireNonNull(transport, "the transport");
    }

    /** Owners are {@code LABEL:UUID}. The default label is {@code HOST:PID}. */
    public Builder label(String label) {
      if (requireNonNull(label, "the label").getBytes(UTF_8).length > MAX_LABEL_BYTES) {
        throw new IllegalArgumentException("the label must be at most 475 bytes");
      }
      this.label = label;
      return this;
    }

    /**
     * How long a call is resent, beyond any wait, before it fails. One attempt gets at most half.
     * The default is 5 seconds. Raise it if a failover can take longer.
     */
    public Builder timeout(Duration timeout) {
      this.timeout = Clock.span("the timeout", timeout, Clock.MILLISECOND);
      return this;
    }

    /** Tells the listener of waits, holds, losses and resends. */
    public Builder listener(LockListener listener) {
      this.listener = requireNonNull(listener, "the listener");
      return this;
    }

    public Holdfast build() {
      String chosen = label == null ? hostName() + ":" + ProcessHandle.current().pid() : label;
      return new Holdfast(new Session(transport, chosen, timeout, listener));
    }

    /** Java gives the host's name only with its address, and in a container it may have none. */
    private static String hostName() {
      try {
        return InetAddress.getLocalHost().getHostName();
      } catch (UnknownHostException e) {
        return String.valueOf(e.getMessage()).split(":", 2)[0];
      }
    }
  }
}
