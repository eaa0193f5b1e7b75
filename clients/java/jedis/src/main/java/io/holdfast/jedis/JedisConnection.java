package io.holdfast.jedis;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.holdfast.internal.Settings;
import io.holdfast.internal.SocketConnection;
import io.holdfast.spi.ErrorReply;
import java.io.IOException;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import redis.clients.jedis.Connection;
import redis.clients.jedis.exceptions.JedisDataException;
import redis.clients.jedis.exceptions.JedisException;

/**
 * Jedis connects and reads. Its own way to send would reconnect with neither password nor database.
 * From version 8, it also writes nothing after a timeout.
 */
final class JedisConnection extends SocketConnection {
  private final Connection connection;

  JedisConnection(Connection connection) throws IOException {
    super(socketOf(connection));
    this.connection = connection;
  }

  private static Socket socketOf(Connection connection) {
    // A factory may leave that to the first command.
    connection.connect();
    return Settings.read(connection, "socket", Socket.class);
  }

  @Override
  protected Object read(int timeoutMillis) throws IOException {
    try {
      connection.setSoTimeout(timeoutMillis);
      return convert(connection.getOne());
    } catch (JedisDataException e) {
      throw new ErrorReply(e.getMessage());
    } catch (JedisException e) {
      throw e.getCause() instanceof SocketTimeoutException
          ? (SocketTimeoutException) e.getCause()
          : new IOException(e);
    }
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

  @Override
  protected void dispose() {
    try {
      connection.close();
    } catch (JedisException ignored) {
      // The socket is closed all the same.
    }
  }
}
