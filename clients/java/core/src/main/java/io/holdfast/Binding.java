package io.holdfast;

import io.holdfast.spi.Connection;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.concurrent.locks.ReentrantLock;

/** An ephemeral grant's own connection. It stays open until another has taken every key over. */
final class Binding {
  /** Held by whoever renews. */
  final ReentrantLock inUse = new ReentrantLock();

  private final int keyCount;
  private final List<Connection> earlier = new ArrayList<>();

  /** The keys that may still be bound to an earlier connection. */
  private final BitSet leftBehind = new BitSet();

  private Pool pool;
  private Connection connection;
  private boolean ended;

  Binding(int keyCount) {
    this.keyCount = keyCount;
  }

  /** Null unless it has a usable one to that server. */
  synchronized Connection connectionTo(Pool server) {
    return connection != null && pool == server && connection.isUsable() ? connection : null;
  }

  /** Takes a connection to which the server may have bound a key. */
  synchronized void moveTo(Pool server, Connection next) {
    if (connection != null && connection != next) {
      earlier.add(connection);
      leftBehind.set(0, keyCount);
    }
    pool = server;
    connection = next;
    if (ended) {
      end(false);
    }
  }

  /** The server has bound this key to the newest connection. */
  synchronized void confirm(int keyIndex) {
    leftBehind.clear(keyIndex);
    if (leftBehind.isEmpty()) {
      closeEarlier();
    }
  }

  private void closeEarlier() {
    earlier.forEach(Connection::close);
    earlier.clear();
  }

  /** Closing the connection ends the grant too, so it is reused only after a release. */
  synchronized void end(boolean isReleased) {
    closeEarlier();
    if (connection != null && isReleased && !inUse.isLocked()) {
      pool.put(connection);
    } else if (connection != null) {
      connection.close();
    }
    connection = null;
    ended = true;
  }
}
