package io.holdfast;

import java.util.List;

/** The wait ended without a grant. */
public final class LockBusyException extends HoldfastException {
  private static final long serialVersionUID = 1;

  LockBusyException(List<String> keys) {
    super("the lock " + keys + " is busy", null);
  }
}
