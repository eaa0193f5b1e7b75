package io.holdfast.spi;

import java.io.IOException;
import java.util.List;

/**
 * One connection to one server. It never reconnects, resends, redirects or answers from a cache.
 * One thread uses it at a time, but any thread may close it.
 */
public interface Channel {
  /**
   * Sends the commands together, and waits for their replies. Text is UTF-8. After an exception the
   * channel is only closed.
   *
   * @return for each command a Long, a String, null, an {@link ErrorReply} or a List of these, with
   *     a map as a list of keys and values in turn
   * @throws IOException if the time is up or the connection closes
   * @throws InterruptedException as soon as the thread is interrupted
   */
  List<Object> exchange(List<List<String>> commands, long timeoutNanos)
      throws IOException, InterruptedException;

  /** Whether {@link #isOpen} turns false when the server closes an idle connection. */
  boolean noticesClosing();

  /** False once the connection is known to be closed. */
  boolean isOpen();

  /** Closes the connection without waiting, and so ends an exchange that is under way. */
  void close();
}
