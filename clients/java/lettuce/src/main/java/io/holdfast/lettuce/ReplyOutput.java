package io.holdfast.lettuce;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.holdfast.spi.ErrorReply;
import io.lettuce.core.codec.StringCodec;
import io.lettuce.core.output.CommandOutput;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;

/** Builds a reply of any shape. Each of Lettuce's own outputs expects one shape. */
final class ReplyOutput extends CommandOutput<String, String, Object> {
  /** A list that has yet to get all its items. */
  private static final class Unfinished {
    final List<Object> items = new ArrayList<>();
    final int size;

    Unfinished(int size) {
      this.size = size;
    }
  }

  /** The innermost first. */
  private final Deque<Unfinished> unfinished = new ArrayDeque<>(2);

  ReplyOutput() {
    super(StringCodec.UTF8, null);
  }

  /** As a value, so that it cannot be mistaken for one of Lettuce's own errors. */
  @Override
  public void setError(ByteBuffer bytes) {
    add(new ErrorReply(UTF_8.decode(bytes).toString()));
  }

  @Override
  public void set(ByteBuffer bytes) {
    add(bytes == null ? null : UTF_8.decode(bytes).toString());
  }

  @Override
  public void set(long integer) {
    add(integer);
  }

  @Override
  public void multi(int count) {
    if (count > 0) {
      unfinished.push(new Unfinished(count));
    } else {
      add(count == 0 ? List.of() : null);
    }
  }

  private void add(Object value) {
    Unfinished list = unfinished.peek();
    if (list == null) {
      output = value;
      return;
    }
    list.items.add(value);
    if (list.items.size() == list.size) {
      add(unfinished.pop().items);
    }
  }
}
