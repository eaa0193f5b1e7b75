package io.holdfast;

import static java.util.stream.Collectors.toList;

import io.holdfast.internal.Clock;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;

/** Some keys and an owner, and the commands about them. Each command is safe to send twice. */
final class Subject {
  private static final int MAX_KEYS = 1000;

  final List<String> keys;

  /** Null for somebody who only asks. */
  final String owner;

  Subject(List<String> keys, String owner) {
    this.keys = keys;
    this.owner = owner;
  }

  static Subject onlooker(String key) {
    return new Subject(List.of(key), null);
  }

  static List<String> checkedKeys(List<String> keys) {
    if (keys.isEmpty() || keys.size() > MAX_KEYS) {
      throw new IllegalArgumentException("a lock has from 1 to 1,000 keys, not " + keys.size());
    } else if (keys.size() > 1 && new HashSet<>(keys).size() < keys.size()) {
      throw new IllegalArgumentException("a lock's keys must differ: " + keys);
    }
    return List.copyOf(keys);
  }

  String firstKey() {
    return keys.get(0);
  }

  List<List<String>> acquire(Terms terms, long wait) {
    List<String> command = new ArrayList<>(16);
    if (keys.size() == 1) {
      command.add("LOCK.ACQUIRE");
    } else {
      Collections.addAll(command, "LOCK.MACQUIRE", Integer.toString(keys.size()));
    }
    command.addAll(keys);
    Collections.addAll(command, owner, Clock.millis(terms.lease), "HOLDS", "1");
    if (wait > 0) {
      Collections.addAll(command, "WAIT", Clock.millis(wait));
    }
    command.addAll(mode(terms));
    if (terms.isEphemeral()) {
      Collections.addAll(command, "EPHEMERAL", Clock.millis(terms.linger));
    }
    return List.of(command);
  }

  /** Ends the owner's wait, or frees a grant that it never heard of. */
  List<List<String>> withdraw() {
    return keys.stream()
        .map(key -> List.of("LOCK.RELEASE", key, owner, "HOLDS", "0"))
        .collect(toList());
  }

  List<List<String>> enter(List<Long> tokens, Terms terms, int holds) {
    List<String> options = new ArrayList<>();
    Collections.addAll(options, Clock.millis(terms.lease), "HOLDS", Integer.toString(holds));
    options.addAll(mode(terms));
    return forEachKey("LOCK.ACQUIRE", tokens, options.toArray(new String[0]));
  }

  List<List<String>> renew(List<Long> tokens, long lease) {
    return forEachKey("LOCK.RENEW", tokens, Clock.millis(lease));
  }

  /** It adds no hold, and SHARED is the loosest mode, so it fits every holder and changes none. */
  List<List<String>> bind(List<Long> tokens, long lease, long linger) {
    String[] options = {
      Clock.millis(lease), "HOLDS", "1", "SHARED", "EPHEMERAL", Clock.millis(linger)
    };
    return forEachKey("LOCK.ACQUIRE", tokens, options);
  }

  List<List<String>> downgrade(List<Long> tokens) {
    return forEachKey("LOCK.DOWNGRADE", tokens);
  }

  List<List<String>> release(List<Long> tokens, int holds, long after) {
    String left = Integer.toString(holds);
    return after == 0
        ? forEachKey("LOCK.RELEASE", tokens, "HOLDS", left)
        : forEachKey("LOCK.RELEASE", tokens, "HOLDS", left, "AFTER", Clock.millis(after));
  }

  private List<List<String>> forEachKey(String name, List<Long> tokens, String... options) {
    List<List<String>> commands = new ArrayList<>(keys.size());
    for (int at = 0; at < keys.size(); at++) {
      List<String> command = new ArrayList<>(options.length + 5);
      Collections.addAll(command, name, keys.get(at), owner);
      Collections.addAll(command, options);
      Collections.addAll(command, "TOKEN", tokens.get(at).toString());
      commands.add(command);
    }
    return commands;
  }

  private static List<String> mode(Terms terms) {
    if (terms.limit == 0) {
      return terms.shared ? List.of("SHARED") : List.of();
    }
    String limit = Integer.toString(terms.limit);
    // An older module does not know WEIGHT.
    return terms.weight == 1
        ? List.of("SHARED", "LIMIT", limit)
        : List.of("SHARED", "LIMIT", limit, "WEIGHT", Integer.toString(terms.weight));
  }
}
