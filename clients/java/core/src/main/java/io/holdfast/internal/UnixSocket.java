package io.holdfast.internal;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.nio.channels.ByteChannel;
import java.nio.channels.Channels;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;

/**
 * The JDK has Unix sockets only as channels, which an interrupt closes and which have no timeout.
 */
@SuppressWarnings("UnsynchronizedOverridesSynchronized")
final class UnixSocket extends Socket implements ByteChannel {
  private final SocketChannel channel;
  private final Selector selector;
  private volatile int timeoutMillis;

  UnixSocket(SocketAddress address) throws IOException {
    channel = SocketChannel.open(address);
    channel.configureBlocking(false);
    selector = Selector.open();
  }

  /** By reflection, because the client also runs on Java 11. */
  static SocketAddress addressOf(String path) {
    try {
      Class<?> type = Class.forName("java.net.UnixDomainSocketAddress");
      return (SocketAddress) type.getMethod("of", String.class).invoke(null, path);
    } catch (ReflectiveOperationException e) {
      throw new IllegalArgumentException("a Unix socket needs a valid path and Java 16", e);
    }
  }

  @Override
  public int read(ByteBuffer into) throws IOException {
    return transfer(SelectionKey.OP_READ, () -> channel.read(into));
  }

  @Override
  public int write(ByteBuffer from) throws IOException {
    return transfer(SelectionKey.OP_WRITE, () -> channel.write(from));
  }

  private int transfer(int operation, Interrupts.Work<Integer, IOException> attempt)
      throws IOException {
    long deadline = System.nanoTime() + MILLISECONDS.toNanos(timeoutMillis);
    Interrupts.Work<Integer, IOException> untilSomePass =
        () -> {
          int count;
          while ((count = attempt.run()) == 0) {
            // With an interrupt set, the selector would not wait.
            Interrupts.check();
            long left = deadline - System.nanoTime();
            if (left <= 0) {
              throw new SocketTimeoutException();
            }
            channel.register(selector, operation);
            selector.select(ready -> {}, left / MILLISECONDS.toNanos(1) + 1);
          }
          return count;
        };
    try {
      return Interrupts.defer(untilSomePass);
    } catch (IllegalStateException closedMeanwhile) {
      throw new IOException(closedMeanwhile);
    }
  }

  @Override
  public InputStream getInputStream() {
    return Channels.newInputStream(this);
  }

  @Override
  public OutputStream getOutputStream() {
    return Channels.newOutputStream(this);
  }

  @Override
  public void setSoTimeout(int millis) {
    timeoutMillis = millis;
  }

  @Override
  public int getSoTimeout() {
    return timeoutMillis;
  }

  @Override
  public boolean isBound() {
    return true;
  }

  @Override
  public boolean isConnected() {
    return isOpen();
  }

  @Override
  public boolean isOpen() {
    return channel.isOpen();
  }

  @Override
  public void close() throws IOException {
    try (selector) {
      channel.close();
    }
  }
}
