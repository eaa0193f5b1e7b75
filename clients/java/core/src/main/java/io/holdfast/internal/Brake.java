package io.holdfast.internal;

/**
 * Spaces out new connections to a server that has been slow to take them. A library cannot call off
 * a connection that is being opened, so each resend would add another to the server's load.
 */
final class Brake {
  private static final int TIMEOUTS_IN_A_ROW = 8;
  private static final long SPACING = 250 * Clock.MILLISECOND;

  private int timeouts;
  private long nextAt;

  synchronized boolean allowsOpening() {
    if (timeouts == TIMEOUTS_IN_A_ROW && Clock.now() < nextAt) {
      return false;
    }
    nextAt = Clock.now() + SPACING;
    return true;
  }

  synchronized void timedOut() {
    timeouts = Math.min(timeouts + 1, TIMEOUTS_IN_A_ROW);
  }

  synchronized void openedInTime() {
    timeouts = 0;
  }
}
