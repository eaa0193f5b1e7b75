package io.holdfast.lettuce;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.holdfast.internal.Clock;
import io.holdfast.spi.Channel;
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
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeoutException;

/** A Lettuce connection that does not reconnect. */
final class LettuceChannel implements Channel {
  private final StatefulRedisConnection<String, String> connection;

  LettuceChannel(StatefulRedisConnection<String, String> connection) {
    this.connection = connection;
  }

  @Override
  public List<Object> exchange(List<List<String>> commands, long timeoutNanos)
      throws IOException, InterruptedException {
    List<AsyncCommand<String, String, Object>> sent = new ArrayList<>(commands.size());
    commands.forEach(words -> sent.add(command(words)));
    long deadline = Clock.now() + timeoutNanos;
    try {
      if (sent.size() == 1) {
        connection.dispatch(sent.get(0));
      } else {
        connection.dispatch(sent);
      }
      List<Object> replies = new ArrayList<>(sent.size());
      for (AsyncCommand<String, String, Object> command : sent) {
        replies.add(reply(command, deadline));
      }
      return replies;
    } catch (TimeoutException e) {
      throw new IOException("no answer in time", e);
    } catch (RedisException | CancellationException e) {
      throw new IOException("the connection is closed", e);
    }
  }

  private static Object reply(AsyncCommand<String, String, Object> command, long deadline)
      throws IOException, InterruptedException, TimeoutException {
    try {
      return command.get(Clock.until(deadline), NANOSECONDS);
    } catch (ExecutionException e) {
      String error = ((ReplyOutput) command.getOutput()).serverError();
      if (error == null) {
        throw new IOException(e.getCause().getMessage(), e.getCause());
      }
      return new ErrorReply(error);
    }
  }

  private static AsyncCommand<String, String, Object> command(List<String> words) {
    CommandArgs<String, String> arguments = new CommandArgs<>(StringCodec.UTF8);
    words.subList(1, words.size()).forEach(word -> arguments.add(word.getBytes(UTF_8)));
    return new AsyncCommand<>(new Command<>(new Name(words.get(0)), new ReplyOutput(), arguments));
  }

  @Override
  public boolean noticesClosing() {
    return true;
  }

  @Override
  public boolean isOpen() {
    return connection.isOpen();
  }

  @Override
  public void close() {
    // The transport may have closed it, and Lettuce warns of a second time.
    if (!((RedisChannelHandler<?, ?>) connection).isClosed()) {
      var unused = connection.closeAsync();
    }
  }

  /** Lettuce keeps its latency metrics by command name, so equal names must be equal. */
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

    @Override
    public boolean equals(Object other) {
      return other instanceof Name && ((Name) other).text.equals(text);
    }

    @Override
    public int hashCode() {
      return text.hashCode();
    }
  }
}
