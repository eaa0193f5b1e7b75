package io.holdfast.spi;

import java.io.IOException;
import java.net.SocketTimeoutException;
import java.util.List;

/**
 * One connection to one server. It never reconnects, resends, redirects or answers from a cache.
 * One thread uses it at a time, but any thread may close it.
 */
public interface Connection {
  /**
   * Sends a command, and waits for its reply. Text is UTF-8. An interrupt stays set.
   *
   * @return a Long, a String, null or a List of these, with a map as its keys and values in turn
   * @throws ErrorReply if that is the reply
   * @throws SocketTimeoutException if the time is up, which leaves the socket open
   */
  Object call(List<String> command, long timeoutNanos) throws IOException;

  /** Throws if the server has closed the connection without {@link #isUsable} showing it. */
  default void probe(long timeoutNanos) throws IOException {}

  /** False while a reply is overdue, or if the connection is known to be closed. */
  boolean isUsable();

  /**
   * Writes these commands if it can, reads no reply, and closes. That ends a call under way. They
   * must go in one write, because over TLS the server would not read as far as a second.
   */
  void closeAfter(List<List<String>> lastCommands);

  default void close() {
    closeAfter(List.of());
  }
}
