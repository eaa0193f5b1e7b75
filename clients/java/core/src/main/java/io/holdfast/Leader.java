package io.holdfast;

/** The oldest holder of a lock. */
public final class Leader {
  private final String owner;
  private final long token;

  Leader(String owner, long token) {
    this.owner = owner;
    this.token = token;
  }

  public String owner() {
    return owner;
  }

  public long token() {
    return token;
  }

  @Override
  public String toString() {
    return owner + " with token " + token;
  }
}
