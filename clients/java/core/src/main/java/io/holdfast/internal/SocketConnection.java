package io.holdfast.internal;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.holdfast.spi.Connection;
import io.holdfast.spi.ErrorReply;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;

/** A blocking socket, used on the caller's own thread. A subclass reads the replies. */
public abstract class SocketConnection implements Connection {
  /** A server that answered this recently is not asked whether it is still there. */
  private static final long JUST_NOW = MILLISECONDS.toNanos(5);

  private static final byte[] END_OF_LINE = {'\r', '\n'};

  private enum State {
    OPEN,
    /** The last commands must follow this one, so now only the writer may disconnect. */
    WRITING,
    CLOSED
  }

  private final Socket socket;
  private final OutputStream output;
  private final AtomicReference<State> state = new AtomicReference<>(State.OPEN);
  private volatile List<List<String>> lastCommands = List.of();
  private volatile boolean isBroken;
  private long answeredAt;

  protected SocketConnection(Socket socket) throws IOException {
    this.socket = socket;
    output = new BufferedOutputStream(socket.getOutputStream());
  }

  /** Waits for a reply, in the form that {@link #call} gives. */
  protected abstract Object read(int timeoutMillis) throws IOException;

  /** Frees what the subclass has. The socket is closed afterwards. */
  protected void dispose() {}

  @Override
  public Object call(List<String> command, long timeoutNanos) throws IOException {
    int millis = (int) Math.min(NANOSECONDS.toMillis(timeoutNanos) + 1, Integer.MAX_VALUE);
    try {
      write(command, millis);
      Object reply = read(millis);
      answeredAt = System.nanoTime();
      return reply;
    } catch (ErrorReply e) {
      throw e;
    } catch (IOException e) {
      isBroken = true;
      throw e instanceof SocketTimeoutException
          ? new SocketTimeoutException("the server did not answer")
          : new IOException("the connection closed", e);
    }
  }

  private void write(List<String> command, int timeoutMillis) throws IOException {
    if (!state.compareAndSet(State.OPEN, State.WRITING)) {
      throw new IOException("the connection closed");
    }
    try {
      socket.setSoTimeout(timeoutMillis);
      send(List.of(command));
    } finally {
      if (!state.compareAndSet(State.WRITING, State.OPEN)) {
        disconnect();
      }
    }
  }

  private void send(List<List<String>> commands) throws IOException {
    for (List<String> words : commands) {
      writeLine(("*" + words.size()).getBytes(UTF_8));
      for (String word : words) {
        byte[] bytes = word.getBytes(UTF_8);
        writeLine(("$" + bytes.length).getBytes(UTF_8));
        writeLine(bytes);
      }
    }
    output.flush();
  }

  private void writeLine(byte[] line) throws IOException {
    output.write(line);
    output.write(END_OF_LINE);
  }

  /** Nothing reads an idle socket, so only a command shows that it has closed. */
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
    return state.get() != State.CLOSED && !isBroken;
  }

  @Override
  public void closeAfter(List<List<String>> commands) {
    lastCommands = commands;
    if (state.getAndSet(State.CLOSED) == State.OPEN) {
      disconnect();
    }
  }

  private void disconnect() {
    try (socket) {
      try {
        // Closing a TLS socket can wait this long for a silent server.
        socket.setSoTimeout(1);
        if (!lastCommands.isEmpty()) {
          // Jedis closes with a reset, after which the server might not read them.
          socket.setSoLinger(false, 0);
          send(lastCommands);
        }
      } finally {
        dispose();
      }
    } catch (IOException ignored) {
      // It has closed the socket all the same.
    }
  }
}
