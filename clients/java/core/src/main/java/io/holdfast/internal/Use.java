package io.holdfast.internal;

/** What a connection is borrowed for, which decides what its borrower may have to queue for. */
public enum Use {
  /** A request that the server answers at once. These share a fixed number of connections. */
  PROMPT,

  /**
   * A request that may wait for a lock. Each can have a connection, but they open only a few at a
   * time. Most find their lock free, so a burst of them soon has enough to reuse.
   */
  WAIT,

  /** A renewal, or the binding of a grant. It queues for nothing, so it must limit its number. */
  URGENT
}
