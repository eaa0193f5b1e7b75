package io.holdfast.spi;

import static java.util.Objects.requireNonNull;

import java.io.IOException;

/** A server's error reply. */
public final class ErrorReply extends IOException {
  private static final long serialVersionUID = 1;

  /** The text is the whole reply, such as {@code NOTHELD the lock is free}. */
  public ErrorReply(String text) {
    super(requireNonNull(text));
  }

  /** The first word. */
  public String code() {
    return getMessage().split(" ", 2)[0];
  }
}
