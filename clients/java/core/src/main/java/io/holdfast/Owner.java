package io.holdfast;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** One owner of some keys, and its commands. Each of them is safe to send twice. */
final class Owner {
  /** How long a waiter's place holds later arrivals back between two slices of its wait. */
  static final long KEEP = Clock.SECOND;

  /** How long an acquire that went unanswered is barred. TCP has given up on it by then. */
  private static final String BAR_MILLIS = "120000";

  final List<String> keys;

  /** Null for somebody who only asks. */
  final String name;

  /** One for each key, or null before the grant. */
  final List<Long> tokens;

  Owner(List<String> keys, String name, List<Long> tokens) {
    this.keys = keys;
    this.name = name;
    this.tokens = tokens;
  }

  List<String> acquire(Terms terms, long slice, boolean isLastSlice) {
    List<String> words =
        keys.size() == 1 ? words("LOCK.ACQUIRE") : words("LOCK.MACQUIRE", "" + keys.size());
    words.addAll(keys);
    Collections.addAll(words, name, Clock.millis(terms.lease), "HOLDS", "1");
    addIf(terms.clamps, words, "CLAMP");
    addMode(words, terms);
    addIf(terms.isEphemeral(), words, "EPHEMERAL", Clock.millis(terms.linger));
    addIf(slice > 0, words, "WAIT", Clock.millis(slice));
    addIf(slice > 0 && !isLastSlice, words, "KEEP", Clock.millis(KEEP));
    return words;
  }

  List<String> renew(int at, Terms terms) {
    List<String> words = about(at, "LOCK.RENEW", Clock.millis(terms.lease));
    addIf(terms.clamps, words, "CLAMP");
    return words;
  }

  /**
   * Renews an ephemeral grant by entering it again, which binds it to the connection that carries
   * this. SHARED is the loosest mode, so it fits every holder and changes none.
   */
  List<String> bind(int at, Terms terms) {
    List<String> words = renew(at, terms);
    words.set(0, "LOCK.ACQUIRE");
    Collections.addAll(words, "HOLDS", "1", "SHARED", "EPHEMERAL", Clock.millis(terms.linger));
    return words;
  }

  /** It adds no hold, and only fails unless the grant's mode covers this one. */
  List<String> reenter(int at, Terms terms) {
    List<String> words = about(at, "LOCK.ACQUIRE", "1", "HOLDS", "1");
    addMode(words, terms);
    return words;
  }

  List<String> downgrade(int at) {
    return about(at, "LOCK.DOWNGRADE");
  }

  /** Before the grant, this ends the owner's wait, or frees a grant that it never heard of. */
  List<String> release(int at, long after, boolean bars) {
    List<String> words = about(at, "LOCK.RELEASE", "HOLDS", "0");
    addIf(after > 0, words, "AFTER", Clock.millis(after));
    addIf(bars, words, "BAR", BAR_MILLIS);
    return words;
  }

  /** Keeps the grant, and has the server refuse any copy of the acquire that arrives late. */
  List<String> bar() {
    return about(0, "LOCK.RELEASE", "HOLDS", "1", "BAR", BAR_MILLIS);
  }

  private List<String> about(int at, String command, String... arguments) {
    List<String> words = words(command, keys.get(at), name);
    Collections.addAll(words, arguments);
    if (tokens != null) {
      Collections.addAll(words, "TOKEN", tokens.get(at).toString());
    }
    return words;
  }

  private static void addMode(List<String> words, Terms terms) {
    addIf(terms.shared, words, "SHARED");
    if (terms.shared && terms.limit != Terms.NO_LIMIT) {
      Collections.addAll(words, "LIMIT", "" + terms.limit, "WEIGHT", "" + terms.weight);
    }
  }

  private static List<String> words(String... first) {
    List<String> words = new ArrayList<>(16);
    Collections.addAll(words, first);
    return words;
  }

  private static void addIf(boolean condition, List<String> words, String... more) {
    if (condition) {
      Collections.addAll(words, more);
    }
  }
}
