package io.holdfast;

import java.time.Duration;
import java.util.List;

/**
 * Hears of waits, holds, losses and resends, for metrics. It is called on the thread that is doing
 * the work, so it must be quick, and must not use the client. What it throws is logged.
 */
public interface LockListener {
  /** An acquire has ended, with or without a grant. */
  default void onWait(List<String> keys, String owner, Duration waited, boolean granted) {}

  /** A grant's last hold has been released. */
  default void onHold(List<String> keys, String owner, Duration held) {}

  /** A grant has been lost. */
  default void onLoss(List<String> keys, String owner, LockLostException.Reason reason) {}

  /**
   * A request is about to be sent again.
   *
   * @param owner null for a request that only asks about the lock, or breaks it
   * @param code the code of the error reply, or null if there was no reply
   */
  default void onResend(List<String> keys, String owner, String code) {}
}
