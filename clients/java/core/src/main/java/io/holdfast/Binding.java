package io.holdfast;

import io.holdfast.spi.Connection;
import java.util.concurrent.locks.ReentrantLock;

/** An ephemeral grant's own connection. It stays open until another has taken the grant over. */
final class Binding {
  /** Held by whoever renews. */
  final ReentrantLock inUse = new ReentrantLock();

  private Pool pool;
  private Connection connection;
  private boolean ended;

  /** Null unless it has a usable one to that server. */
  synchronized Connection connectionTo(Pool server) {
    return connection != null && pool == server && connection.isUsable() ? connection : null;
  }

  synchronized void moveTo(Pool server, Connection next) {
    if (connection != null && connection != next) {
      connection.close();
    }
    pool = server;
    connection = next;
    if (ended) {
      end(false);
    }
  }

  /** Closing the connection ends the grant too, so it is reused only after a release. */
  synchronized void end(boolean isReleased) {
    if (connection != null && isReleased && !inUse.isLocked()) {
      pool.put(connection);
    } else if (connection != null) {
      connection.close();
    }
    connection = null;
    ended = true;
  }
}
