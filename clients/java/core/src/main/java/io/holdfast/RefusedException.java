package io.holdfast;

import io.holdfast.spi.ErrorReply;

/** An error that resending cannot mend, such as a wrong password or a key of another type. */
public final class RefusedException extends HoldfastException {
  private static final long serialVersionUID = 1;

  private final String code;

  RefusedException(ErrorReply reply) {
    super(describe(reply.getMessage()), null);
    code = reply.code();
  }

  private static String describe(String reply) {
    return reply.startsWith("ERR unknown command 'LOCK.")
        ? "the server does not have the Holdfast module, or has one that is too old: " + reply
        : reply;
  }

  /** The first word of the server's error, such as {@code WRONGMODE}. */
  public String code() {
    return code;
  }
}
