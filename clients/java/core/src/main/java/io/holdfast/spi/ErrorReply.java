package io.holdfast.spi;

import java.io.IOException;

/** A server's error reply. */
public final class ErrorReply extends IOException {
  private static final long serialVersionUID = 1;

  /** The text is the whole reply, such as {@code NOTHELD the lock is free}. */
  public ErrorReply(String text) {
    // A server repeats the arguments of a command that it does not know, even those of AUTH.
    super(text.split(", with args beginning with", 2)[0]);
  }

  /** What a Sentinel would say in place of a server, if it knew what was wrong. */
  public static ErrorReply atSentinel(String address) {
    String cure = "use redis-sentinel://HOST:PORT#NAME, or your library's client for Sentinels";
    return new ErrorReply("ERR " + address + " is a Sentinel, not a server: " + cure);
  }

  /** The first word of an error reply, or "" for any other failure. */
  public static String codeOf(Throwable failure) {
    return failure instanceof ErrorReply ? failure.getMessage().split(" ", 2)[0] : "";
  }
}
