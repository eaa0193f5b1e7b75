package io.holdfast;

import java.time.Duration;

/** One holder of a lock, as the server saw it. */
public final class Holder {
  private final String owner;
  private final long token;
  private final Duration ttl;
  private final boolean shared;

  Holder(Object fields) {
    owner = (String) Replies.field(fields, "owner");
    token = (Long) Replies.field(fields, "token");
    ttl = Duration.ofMillis((Long) Replies.field(fields, "ttl-ms"));
    shared = (Long) Replies.field(fields, "limit") != 1;
  }

  public String owner() {
    return owner;
  }

  public long token() {
    return token;
  }

  /** What was left of its lease. */
  public Duration ttl() {
    return ttl;
  }

  /** Whether it tolerates other holders. */
  public boolean isShared() {
    return shared;
  }

  @Override
  public String toString() {
    return owner + " with token " + token;
  }
}
