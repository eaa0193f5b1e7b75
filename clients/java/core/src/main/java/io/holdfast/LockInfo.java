package io.holdfast;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** A lock's state at the moment that the server replied. */
public final class LockInfo {
  private final List<Holder> holders = new ArrayList<>();

  /** The holders, and the minimum holds that others have left behind. */
  private final List<Holder> entries = new ArrayList<>();

  private final boolean shared;
  private final long waiterCount;

  LockInfo(Object reply) {
    for (Object fields : Replies.list(Replies.field(reply, "holders"))) {
      Holder holder = new Holder(fields);
      entries.add(holder);
      if ((Long) Replies.field(fields, "holds") > 0) {
        holders.add(holder);
      }
    }
    shared = "shared".equals(Replies.field(reply, "mode"));
    waiterCount = (Long) Replies.field(reply, "waiter-count");
  }

  /** Oldest first, without those who have released and only left a minimum hold. */
  public List<Holder> holders() {
    return Collections.unmodifiableList(holders);
  }

  /** Whether there is a holder or a minimum hold. */
  public boolean isLocked() {
    return !entries.isEmpty();
  }

  /** Whether it is locked, and only in shared mode. */
  public boolean isShared() {
    return shared;
  }

  /** The time until it is free, unless it is renewed or released. */
  public Duration remaining() {
    return entries.stream().map(Holder::ttl).max(Duration::compareTo).orElse(Duration.ZERO);
  }

  /** How many wait at the server. More may wait inside their clients. */
  public long waiterCount() {
    return waiterCount;
  }

  List<Holder> entries() {
    return entries;
  }
}
