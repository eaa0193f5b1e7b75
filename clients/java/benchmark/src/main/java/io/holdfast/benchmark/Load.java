package io.holdfast.benchmark;

/** Threads that lock, hold and unlock without a pause. {@code threads} is for each process. */
record Load(int processes, int threads, boolean oneKey, int holdMillis) {
  static final int PROCESSES = 4;
  static final Load ALONE = new Load(1, 1, false, 0);

  static Load contended(int holdMillis) {
    return new Load(PROCESSES, 8, true, holdMillis);
  }
}
