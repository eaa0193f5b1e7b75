package io.holdfast;

import java.util.List;

/** The grant is gone, so another holder may have got in. A loss is final. The message says why. */
public final class LockLostException extends HoldfastException {
  private static final long serialVersionUID = 1;

  /** Why a grant was lost. */
  public enum Reason {
    /** The server no longer has the grant. */
    NOT_HELD,
    /** The lease is about to end, or has ended. */
    NOT_RENEWED,
    /** The maximum hold is over. */
    MAX_HOLD,
    /** The client was closed, so nothing renews the grant. */
    CLIENT_CLOSED
  }

  private final Reason reason;

  LockLostException(List<String> keys, Reason reason, String why) {
    this("lost the lock " + keys + ": " + why, reason);
  }

  private LockLostException(String message, Reason reason) {
    super(message, null);
    this.reason = reason;
  }

  /** Each call throws its own, since a try-with-resources cannot suppress one in itself. */
  LockLostException copy() {
    return new LockLostException(getMessage(), reason);
  }

  public Reason reason() {
    return reason;
  }
}
