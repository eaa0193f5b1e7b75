package io.holdfast;

import java.util.concurrent.locks.ReadWriteLock;

/**
 * A fair {@link ReadWriteLock} on one set of keys. A writer may take the read lock, and so
 * downgrade. For a reader, the write lock's {@code tryLock} is false and its {@code lock} throws
 * {@link RefusedException}, where a lock in memory would wait for ever.
 */
public final class FencedReadWriteLock implements ReadWriteLock {
  private final FencedLock readLock;
  private final FencedLock writeLock;

  FencedReadWriteLock(FencedLock readLock, FencedLock writeLock) {
    this.readLock = readLock;
    this.writeLock = writeLock;
  }

  @Override
  public FencedLock readLock() {
    return readLock;
  }

  @Override
  public FencedLock writeLock() {
    return writeLock;
  }
}
