package io.holdfast.internal;

import io.holdfast.spi.Address;
import io.holdfast.spi.ErrorReply;
import java.io.IOException;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** One node's reply to CLUSTER SLOTS. */
final class ClusterMap {
  /** Each is the first slot, the last slot, the primary, and then its replicas. */
  private final List<?> ranges;

  private final Address source;

  private ClusterMap(List<?> ranges, Address source) {
    this.ranges = ranges;
    this.source = source;
  }

  /** The map is empty if the server is in no cluster, or will not tell this user. */
  static ClusterMap ask(Link link, long timeout) throws IOException, InterruptedException {
    Object reply = link.exchange(List.of(List.of("CLUSTER", "SLOTS")), false, timeout).get(0);
    if (!(reply instanceof ErrorReply)) {
      if (Replies.list(reply).isEmpty()) {
        throw new ErrorReply("CLUSTERDOWN no slot is served");
      }
      return new ClusterMap(Replies.list(reply), link.address());
    } else if (Set.of("ERR", "NOPERM").contains(((ErrorReply) reply).code())) {
      return new ClusterMap(List.of(), link.address());
    }
    throw (ErrorReply) reply;
  }

  boolean isEmpty() {
    return ranges.isEmpty();
  }

  void fill(Address[] slots) {
    for (Object range : ranges) {
      int first = (int) Replies.number(range, 0);
      int last = (int) Replies.number(range, 1);
      Arrays.fill(slots, first, last + 1, address(Replies.list(range).get(2)));
    }
  }

  Set<Address> members() {
    return nodes().map(this::address).collect(Collectors.toCollection(LinkedHashSet::new));
  }

  boolean sharesNodeWith(ClusterMap other) {
    return !Collections.disjoint(ids(), other.ids());
  }

  private Set<String> ids() {
    return nodes().map(node -> Replies.text(node, 2)).collect(Collectors.toSet());
  }

  private Stream<?> nodes() {
    return ranges.stream().flatMap(range -> Replies.list(range).stream().skip(2));
  }

  private Address address(Object node) {
    return source.sibling(Replies.text(node, 0), (int) Replies.number(node, 1));
  }
}
