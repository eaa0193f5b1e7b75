package io.holdfast.jedis;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.holdfast.internal.Settings;
import io.holdfast.spi.Connection;
import io.holdfast.spi.ErrorReply;
import java.io.IOException;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.Protocol;
import redis.clients.jedis.exceptions.JedisDataException;
import redis.clients.jedis.exceptions.JedisException;
import redis.clients.jedis.util.RedisOutputStream;

/** A Jedis connection, used on the caller's own thread. */
final class JedisConnection implements Connection {
  /** A server that answered this recently is not asked whether it is still there. */
  private static final long JUST_NOW = MILLISECONDS.toNanos(5);

  private enum State {
    OPEN,
    /** The last commands must follow this one, so now only the writer may disconnect. */
    WRITING,
    CLOSED
  }

  private final redis.clients.jedis.Connection connection;

  /**
   * Jedis's own way to send would reconnect with neither password nor database. From version 8, it
   * also writes nothing after a timeout.
   */
  private final RedisOutputStream output;

  private final AtomicReference<State> state = new AtomicReference<>(State.OPEN);
  private volatile List<List<String>> lastCommands = List.of();
  private long answeredAt;

  JedisConnection(redis.clients.jedis.Connection connection) throws IOException {
    this.connection = connection;
    // A factory may leave that to the first command.
    connection.connect();
    output =
        new RedisOutputStream(Settings.read(connection, "socket", Socket.class).getOutputStream());
  }

  @Override
  public Object call(List<String> command, long timeoutNanos) throws IOException {
    try {
      write(command, (int) Math.min(NANOSECONDS.toMillis(timeoutNanos) + 1, Integer.MAX_VALUE));
      Object reply = connection.getOne();
      answeredAt = System.nanoTime();
      return convert(reply);
    } catch (JedisDataException e) {
      throw new ErrorReply(e.getMessage());
    } catch (JedisException e) {
      throw e.getCause() instanceof SocketTimeoutException
          ? new SocketTimeoutException("the server did not answer")
          : new IOException("the connection closed", e);
    }
  }

  private void write(List<String> command, int timeoutMillis) throws IOException {
    if (!state.compareAndSet(State.OPEN, State.WRITING)) {
      throw new IOException("the connection closed");
    }
    try {
      connection.setSoTimeout(timeoutMillis);
      send(command);
    } finally {
      if (!state.compareAndSet(State.WRITING, State.OPEN)) {
        disconnect();
      }
    }
  }

  private void send(List<String> words) throws IOException {
    byte[] name = words.get(0).getBytes(UTF_8);
    CommandArguments arguments = new CommandArguments(() -> name);
    words.subList(1, words.size()).forEach(word -> arguments.add((Object) word.getBytes(UTF_8)));
    Protocol.sendCommand(output, arguments);
    output.flush();
  }

  private static Object convert(Object reply) {
    if (!(reply instanceof List)) {
      return reply instanceof byte[] ? new String((byte[]) reply, UTF_8) : reply;
    }
    List<Object> items = new ArrayList<>();
    for (Object item : (List<?>) reply) {
      if (item instanceof Map.Entry) {
        items.add(convert(((Map.Entry<?, ?>) item).getKey()));
        items.add(convert(((Map.Entry<?, ?>) item).getValue()));
      } else {
        items.add(convert(item));
      }
    }
    return items;
  }

  /** Nothing reads an idle Jedis connection, so only a command shows that it has closed. */
  @Override
  public void probe(long timeoutNanos) throws IOException {
    try {
      if (System.nanoTime() - answeredAt > JUST_NOW) {
        call(List.of("PING"), timeoutNanos);
      }
    } catch (ErrorReply ignored) {
      // Any reply will do.
    }
  }

  @Override
  public boolean isUsable() {
    return state.get() != State.CLOSED && !connection.isBroken();
  }

  @Override
  public void closeAfter(List<List<String>> commands) {
    lastCommands = commands;
    if (state.getAndSet(State.CLOSED) == State.OPEN) {
      disconnect();
    }
  }

  private void disconnect() {
    try (connection) {
      // Closing a TLS socket can wait this long for a silent server.
      connection.setSoTimeout(1);
      for (List<String> command : lastCommands) {
        send(command);
      }
    } catch (IOException | JedisException ignored) {
      // It has closed the socket all the same.
    }
  }
}
