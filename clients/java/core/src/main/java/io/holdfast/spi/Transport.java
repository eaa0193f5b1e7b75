package io.holdfast.spi;

/** A Redis library, with the application's settings for it. */
public interface Transport {
  Deployment deployment();

  /** The key's slot in a cluster. */
  default int slotOf(byte[] key) {
    return Slots.of(key);
  }

  /** Frees what the transport has made. The application's own client stays open. */
  default void close() {}
}
