package io.holdfast.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.holdfast.spi.Address;
import io.holdfast.spi.Deployment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/** Which server to ask. */
final class Routes {
  private static final int SLOTS = 16384;

  /** The servers or Sentinels to ask. It is never empty. One that fails goes to the back. */
  private final List<Address> contacts;

  /** Each slot's node, or null where that is not known. Null outside a cluster. */
  private Address[] slots;

  /** What a Sentinel said last, until that server fails. */
  private Address primary;

  private boolean needsMap;

  Routes(Deployment deployment) {
    contacts = new ArrayList<>(deployment.seeds());
    needsMap = deployment.isCluster();
  }

  synchronized List<Address> contacts() {
    return List.copyOf(contacts);
  }

  /** The server that most likely has the key. */
  synchronized Address nodeFor(String key) {
    Address known = slots == null ? null : slots[slot(key)];
    return known == null ? contacts.get(0) : known;
  }

  synchronized Address primary() {
    return primary;
  }

  synchronized void setPrimary(Address address) {
    primary = address;
  }

  /** Whether this is a cluster that may have unknown members. */
  synchronized boolean needsMap() {
    return needsMap;
  }

  /** The other members can tell of a failover when one is dead. */
  synchronized void setMap(ClusterMap map) {
    needsMap = false;
    slots = new Address[SLOTS];
    map.fill(slots);
    map.members().stream().filter(node -> !contacts.contains(node)).forEach(contacts::add);
  }

  synchronized void slotMoved(String key, Address to) {
    needsMap |= !contacts.contains(to);
    if (slots == null) {
      slots = new Address[SLOTS];
    }
    slots[slot(key)] = to;
  }

  /** Forgets what leads to the node, so that the next call asks somebody else. */
  synchronized void distrust(Address node) {
    if (node.equals(primary)) {
      primary = null;
      // The Sentinel that named it may be cut off from the others, and name it for ever.
      Collections.rotate(contacts, -1);
    }
    if (slots != null) {
      Arrays.asList(slots).replaceAll(owner -> node.equals(owner) ? null : owner);
    }
    if (contacts.remove(node)) {
      contacts.add(node);
    }
  }

  /** CRC-16/XMODEM of the key, or of its hash tag. */
  static int slot(String key) {
    int open = key.indexOf('{');
    int close = open < 0 ? -1 : key.indexOf('}', open);
    String hashed = close > open + 1 ? key.substring(open + 1, close) : key;
    int crc = 0;
    for (byte next : hashed.getBytes(UTF_8)) {
      crc ^= (next & 0xff) << 8;
      for (int bit = 0; bit < 8; bit++) {
        crc = (crc & 0x8000) == 0 ? crc << 1 : (crc << 1) ^ 0x1021;
      }
    }
    return crc & (SLOTS - 1);
  }
}
