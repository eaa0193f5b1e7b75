package io.holdfast;

/** For the calls that an interrupt must not end. */
final class Interrupts {
  /** Work that can be begun again after an interrupt. */
  interface Work<T> {
    T run() throws InterruptedException;
  }

  private Interrupts() {}

  /** Repeats the work until it ends otherwise, and leaves the thread interrupted if it was. */
  static <T> T defer(Work<T> work) {
    boolean interrupted = false;
    try {
      while (true) {
        try {
          return work.run();
        } catch (InterruptedException e) {
          interrupted = true;
        }
      }
    } finally {
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }

  static void check() throws InterruptedException {
    if (Thread.interrupted()) {
      throw new InterruptedException();
    }
  }
}
