package io.holdfast.benchmark;

/** Threads that lock, hold and unlock without a pause. {@code threads} is for each process. */
record Load(int processes, int threads, boolean oneKey, int holdMillis) {
  static final int PROCESSES = 4;

  static Load uncontended(int holdMillis) {
    return new Load(1, 1, false, holdMillis);
  }

  static Load contended(int holdMillis) {
    return new Load(PROCESSES, 8, true, holdMillis);
  }

  String title() {
    String who = oneKey ? processes * threads + " threads on one key" : "Uncontended";
    return who + (holdMillis == 0 ? ", no hold" : ", " + holdMillis + " ms hold");
  }
}
