package io.holdfast;

/** A lock operation has failed. */
public abstract class HoldfastException extends RuntimeException {
  private static final long serialVersionUID = 1;

  HoldfastException(String message, Throwable cause) {
    super(message, cause);
  }
}
