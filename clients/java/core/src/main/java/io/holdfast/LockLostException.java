package io.holdfast;

import java.util.List;

/** The grant is gone, so another holder may have got in. A loss is final. */
public final class LockLostException extends HoldfastException {
  private static final long serialVersionUID = 1;

  /** Why a grant was lost. */
  public enum Reason {
    /** The server no longer has the grant. */
    NOT_HELD("the server no longer has the grant"),
    /** The lease is about to end, or has ended. */
    NOT_RENEWED("its lease was not renewed in time"),
    /** The maximum hold is over. */
    MAX_HOLD("its maximum hold is over"),
    /** The client was closed, so nothing renews the grant. */
    CLIENT_CLOSED("its client was closed");

    private final String text;

    Reason(String text) {
      this.text = text;
    }
  }

  private final Reason reason;

  LockLostException(List<String> keys, Reason reason) {
    super("lost the lock " + keys + ": " + reason.text, null);
    this.reason = reason;
  }

  public Reason reason() {
    return reason;
  }
}
