package io.holdfast.lettuce;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.holdfast.internal.Interrupts;
import io.holdfast.spi.Connection;
import io.holdfast.spi.ErrorReply;
import io.lettuce.core.RedisChannelHandler;
import io.lettuce.core.RedisException;
import io.lettuce.core.api.StatefulRedisConnection;
import io.lettuce.core.codec.StringCodec;
import io.lettuce.core.protocol.AsyncCommand;
import io.lettuce.core.protocol.Command;
import io.lettuce.core.protocol.CommandArgs;
import io.lettuce.core.protocol.ProtocolKeyword;
import java.io.IOException;
import java.net.SocketTimeoutException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeoutException;

/** A Lettuce connection that does not reconnect. */
final class LettuceConnection implements Connection {
  /** Lettuce keeps its latency metrics by name, so each command has one. */
  private static final Map<String, Name> NAMES = new ConcurrentHashMap<>();

  private final StatefulRedisConnection<String, String> connection;

  /** Lettuce reads a reply even if it is late, and the connection is then as good as before. */
  private volatile CompletableFuture<Object> lastReply = CompletableFuture.completedFuture(null);

  LettuceConnection(StatefulRedisConnection<String, String> connection) {
    this.connection = connection;
  }

  @Override
  public Object call(List<String> command, long timeoutNanos) throws IOException {
    long deadline = System.nanoTime() + timeoutNanos;
    lastReply = dispatch(command);
    Object reply = Interrupts.defer(() -> await(lastReply, deadline));
    if (reply instanceof ErrorReply) {
      throw (ErrorReply) reply;
    }
    return reply;
  }

  private CompletableFuture<Object> dispatch(List<String> words) {
    CommandArgs<String, String> arguments = new CommandArgs<>(StringCodec.UTF8);
    words.subList(1, words.size()).forEach(word -> arguments.add(word.getBytes(UTF_8)));
    Name name = NAMES.computeIfAbsent(words.get(0), Name::new);
    var command = new AsyncCommand<>(new Command<>(name, new ReplyOutput(), arguments));
    try {
      connection.dispatch(command);
    } catch (RedisException closed) {
      command.completeExceptionally(closed);
    }
    return command;
  }

  private static Object await(Future<Object> reply, long deadline)
      throws IOException, InterruptedException {
    try {
      return reply.get(deadline - System.nanoTime(), NANOSECONDS);
    } catch (TimeoutException e) {
      throw new SocketTimeoutException("the server did not answer");
    } catch (ExecutionException | CancellationException e) {
      throw new IOException("the connection closed", e);
    }
  }

  @Override
  public boolean isUsable() {
    return lastReply.isDone() && !lastReply.isCompletedExceptionally() && connection.isOpen();
  }

  @Override
  @SuppressWarnings("FutureReturnValueIgnored")
  public void closeAfter(List<List<String>> lastCommands) {
    // The transport may have closed it, and Lettuce warns of a second time.
    if (!((RedisChannelHandler<?, ?>) connection).isClosed()) {
      if (!lastCommands.isEmpty()) {
        connection.setAutoFlushCommands(false);
        lastCommands.forEach(this::dispatch);
        connection.flushCommands();
      }
      CompletableFuture<Void> closed = connection.closeAsync();
      if (!lastCommands.isEmpty()) {
        // The event loop does the writing, perhaps late, and the process may be about to exit.
        closed.exceptionally(failure -> null).completeOnTimeout(null, 2, SECONDS).join();
      }
    }
  }

  private static final class Name implements ProtocolKeyword {
    private final String text;

    Name(String text) {
      this.text = text;
    }

    @Override
    public byte[] getBytes() {
      return text.getBytes(UTF_8);
    }

    @SuppressWarnings({"UnusedMethod", "EffectivelyPrivate"}) // Lettuce before 6.5 calls it.
    public String name() {
      return text;
    }

    @Override
    public String toString() {
      return text;
    }
  }
}
