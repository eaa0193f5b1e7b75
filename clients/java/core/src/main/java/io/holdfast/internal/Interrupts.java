package io.holdfast.internal;

import java.io.IOException;
import java.nio.channels.spi.AbstractInterruptibleChannel;

/** Puts interrupts off, or brings them to work that would ignore them. */
public final class Interrupts {
  /** Work that can be begun again after an interrupt. */
  public interface Work<T, E extends Exception> {
    T run() throws E, InterruptedException;
  }

  private Interrupts() {}

  /** Repeats the work until it ends otherwise, and leaves the thread interrupted if it was. */
  public static <T, E extends Exception> T defer(Work<T, E> work) throws E {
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

  public static void check() throws InterruptedException {
    if (Thread.interrupted()) {
      throw new InterruptedException();
    }
  }

  /** A socket's read ignores interrupts. This has one call {@code abort}, in the way of NIO. */
  public static <T> T aborting(Runnable abort, Work<T, IOException> work)
      throws IOException, InterruptedException {
    return new AbstractInterruptibleChannel() {
      T run() throws IOException, InterruptedException {
        begin();
        try {
          return work.run();
        } finally {
          end(true);
        }
      }

      @Override
      protected void implCloseChannel() {
        abort.run();
      }
    }.run();
  }
}
