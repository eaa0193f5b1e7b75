package io.holdfast;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.holdfast.internal.Clock;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.StringJoiner;

/** A grant as text, in the form that every Holdfast client reads. */
final class Ticket {
  private static final String VERSION = "holdfast1";

  final Duration lease;
  final Subject subject;
  final List<Long> tokens;

  Ticket(Duration lease, Subject subject, List<Long> tokens) {
    this.lease = lease;
    this.subject = subject;
    this.tokens = tokens;
  }

  static Ticket parse(String text) {
    String[] fields = text.strip().split(":", -1);
    if (fields.length < 5 || fields.length % 2 == 0 || !fields[0].equals(VERSION)) {
      throw new IllegalArgumentException("the text is not an exported grant");
    }
    try {
      List<String> keys = new ArrayList<>();
      List<Long> tokens = new ArrayList<>();
      for (int at = 3; at < fields.length; at += 2) {
        keys.add(decode(fields[at]));
        tokens.add(Long.parseLong(fields[at + 1]));
      }
      Subject subject = new Subject(Subject.checkedKeys(keys), decode(fields[2]));
      return new Ticket(Duration.ofMillis(Long.parseLong(fields[1])), subject, List.copyOf(tokens));
    } catch (IllegalArgumentException | IOException e) {
      throw new IllegalArgumentException("the text is not an exported grant with UTF-8 names", e);
    }
  }

  String toText() {
    StringJoiner text = new StringJoiner(":");
    text.add(VERSION).add(Clock.millis(lease.toNanos())).add(encode(subject.owner));
    for (int at = 0; at < tokens.size(); at++) {
      text.add(encode(subject.keys.get(at))).add(tokens.get(at).toString());
    }
    return text.toString();
  }

  private static String encode(String name) {
    return Base64.getUrlEncoder().withoutPadding().encodeToString(name.getBytes(UTF_8));
  }

  private static String decode(String field) throws IOException {
    return UTF_8
        .newDecoder()
        .decode(ByteBuffer.wrap(Base64.getUrlDecoder().decode(field)))
        .toString();
  }
}
