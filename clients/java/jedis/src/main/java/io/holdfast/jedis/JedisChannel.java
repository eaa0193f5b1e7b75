package io.holdfast.jedis;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.holdfast.spi.Channel;
import io.holdfast.spi.ErrorReply;
import java.io.IOException;
import java.nio.channels.ClosedByInterruptException;
import java.nio.channels.spi.AbstractInterruptibleChannel;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import redis.clients.jedis.Connection;
import redis.clients.jedis.exceptions.JedisDataException;
import redis.clients.jedis.exceptions.JedisException;

/** A Jedis connection, used on the caller's own thread. */
final class JedisChannel implements Channel {
  private enum State {
    OPEN,
    /** Disconnecting flushes Jedis's buffer, so now only the writer may do it. */
    WRITING,
    /** Jedis would reconnect at the next write, with neither password nor database. */
    CLOSED
  }

  /**
   * A platform thread's read ignores interrupts. This has them close the connection, as NIO does.
   */
  private final class Interruptible extends AbstractInterruptibleChannel {
    List<Object> exchange(List<List<String>> commands, int timeoutMillis) throws IOException {
      begin();
      try {
        write(commands, timeoutMillis);
        return connection.getMany(commands.size());
      } finally {
        end(true);
      }
    }

    @Override
    protected void implCloseChannel() {
      JedisChannel.this.close();
    }
  }

  private final Connection connection;
  private final AtomicReference<State> state = new AtomicReference<>(State.OPEN);
  private final Interruptible interruptible = new Interruptible();

  JedisChannel(Connection connection) {
    this.connection = connection;
  }

  @Override
  public List<Object> exchange(List<List<String>> commands, long timeoutNanos)
      throws IOException, InterruptedException {
    int timeoutMillis = (int) Math.min(NANOSECONDS.toMillis(timeoutNanos) + 1, Integer.MAX_VALUE);
    try {
      return convertAll(interruptible.exchange(commands, timeoutMillis));
    } catch (JedisException | ClosedByInterruptException e) {
      if (Thread.interrupted()) {
        throw new InterruptedException();
      }
      throw new IOException(e.getMessage(), e);
    }
  }

  private void write(List<List<String>> commands, int timeoutMillis) throws IOException {
    if (!connection.isConnected() || !state.compareAndSet(State.OPEN, State.WRITING)) {
      throw new IOException("the connection is closed");
    }
    try {
      connection.setSoTimeout(timeoutMillis);
      for (List<String> words : commands) {
        byte[] name = words.get(0).getBytes(UTF_8);
        byte[][] arguments = new byte[words.size() - 1][];
        Arrays.setAll(arguments, at -> words.get(at + 1).getBytes(UTF_8));
        connection.sendCommand(() -> name, arguments);
      }
      // The only public way to flush.
      connection.getMany(0);
    } finally {
      if (!state.compareAndSet(State.WRITING, State.OPEN)) {
        disconnect();
      }
    }
  }

  private static List<Object> convertAll(List<?> replies) {
    List<Object> converted = new ArrayList<>(replies.size());
    for (Object reply : replies) {
      if (reply instanceof Map.Entry) {
        converted.add(convert(((Map.Entry<?, ?>) reply).getKey()));
        converted.add(convert(((Map.Entry<?, ?>) reply).getValue()));
      } else {
        converted.add(convert(reply));
      }
    }
    return converted;
  }

  private static Object convert(Object reply) {
    if (reply instanceof byte[]) {
      return new String((byte[]) reply, UTF_8);
    } else if (reply instanceof JedisDataException) {
      return new ErrorReply(((JedisDataException) reply).getMessage());
    }
    return reply instanceof List ? convertAll((List<?>) reply) : reply;
  }

  @Override
  public boolean noticesClosing() {
    return false;
  }

  @Override
  public boolean isOpen() {
    return state.get() != State.CLOSED;
  }

  @Override
  public void close() {
    if (state.getAndSet(State.CLOSED) == State.OPEN) {
      disconnect();
    }
  }

  private void disconnect() {
    try {
      connection.disconnect();
    } catch (JedisException ignored) {
      // It has closed the socket all the same.
    }
  }
}
