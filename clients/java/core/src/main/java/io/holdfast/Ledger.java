package io.holdfast;

import io.holdfast.internal.Turns;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.Map;

/** The holds of a client's reentrant holders. A slot is a holder's id and a lock's keys. */
final class Ledger {
  /** A slot has one change under way at a time. */
  final Turns<Object> turns = new Turns<>(1);

  /** The holds of one grant, newest first. They are never both empty. */
  private static final class Holds {
    final Deque<Grant> reads = new ArrayDeque<>(2);
    final Deque<Grant> writes = new ArrayDeque<>(2);

    Deque<Grant> in(boolean shared) {
      return shared ? reads : writes;
    }
  }

  private final Map<Object, Holds> slots = new HashMap<>();

  synchronized int count(Object slot, boolean shared) {
    Holds holds = slots.get(slot);
    return holds == null ? 0 : holds.in(shared).size();
  }

  /** The newest hold in this mode, or null. */
  synchronized Grant newest(Object slot, boolean shared) {
    Holds holds = slots.get(slot);
    return holds == null ? null : holds.in(shared).peek();
  }

  void add(Object slot, boolean shared, Grant hold, boolean forgetful) {
    Holds holds;
    synchronized (this) {
      holds = slots.computeIfAbsent(slot, s -> new Holds());
      holds.in(shared).push(hold);
    }
    hold.onLoss(
        watched -> {
          if (forgetful || !watched) {
            drop(slot, holds);
          }
        });
  }

  private synchronized void drop(Object slot, Holds holds) {
    slots.remove(slot, holds);
  }

  /** Takes out the newest hold in this mode, or gives null. */
  synchronized Grant remove(Object slot, boolean shared) {
    Holds holds = slots.get(slot);
    if (holds == null) {
      return null;
    }
    Grant hold = holds.in(shared).poll();
    if (holds.reads.isEmpty() && holds.writes.isEmpty()) {
      slots.remove(slot);
    }
    return hold;
  }
}
