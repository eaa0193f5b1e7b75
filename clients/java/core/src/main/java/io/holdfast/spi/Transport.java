package io.holdfast.spi;

/** A Redis library, with the application's settings for it. */
public interface Transport {
  Deployment deployment();

  /** Frees what the transport has made. The application's own client stays open. */
  default void close() {}
}
