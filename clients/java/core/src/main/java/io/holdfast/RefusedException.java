package io.holdfast;

import java.util.List;

/** An error that resending cannot mend, such as a wrong password or a key of another type. */
public final class RefusedException extends HoldfastException {
  private static final long serialVersionUID = 1;
  private static final String NO_MODULE =
      "the server lacks the Holdfast module, or has an old one: ";

  private final String code;

  RefusedException(String reply) {
    super(reply.startsWith("ERR unknown command 'LOCK.") ? NO_MODULE + reply : reply, null);
    code = reply.split(" ", 2)[0];
  }

  static RefusedException upgradeOf(List<String> keys) {
    return new RefusedException("WRONGMODE " + keys + " is held in a looser mode: unlock it first");
  }

  /** The first word of the server's error, such as {@code WRONGMODE}. */
  public String code() {
    return code;
  }
}
