package io.holdfast;

import java.util.List;

/** No server took or confirmed the call in time. */
public final class UnavailableException extends HoldfastException {
  private static final long serialVersionUID = 1;

  UnavailableException(List<String> keys, Throwable cause) {
    super("no server took the call for " + keys + " in time: " + cause.getMessage(), cause);
  }
}
