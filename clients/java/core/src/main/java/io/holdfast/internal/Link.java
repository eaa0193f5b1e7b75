package io.holdfast.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.holdfast.spi.Address;
import io.holdfast.spi.Channel;
import io.holdfast.spi.ErrorReply;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;

/** A connection that has been borrowed. It must be put back or closed. */
public final class Link {
  /** Valkey 9.1.0 can leave more than one packet unanswered behind a command that blocks. */
  private static final int PACKET_BYTES = 1200;

  /** A server that answered this recently is not asked whether it is still there. */
  private static final long JUST_NOW = 5 * Clock.MILLISECOND;

  private static final List<String> ASKING = List.of("ASKING");
  private static final int ASKING_BYTES = 16;

  /** Where a link goes when its borrower is done with it. */
  interface Home {
    void takeBack(Channel channel, long answeredAt, boolean reusable);
  }

  private final Address address;
  private final Channel channel;
  private final Home home;
  private final AtomicBoolean returned = new AtomicBoolean();
  private volatile long answeredAt;

  Link(Address address, Channel channel, long answeredAt, Home home) {
    this.address = address;
    this.channel = channel;
    this.answeredAt = answeredAt;
    this.home = home;
  }

  public Address address() {
    return address;
  }

  /**
   * Gives a reply for each command, and sends ASKING before each if told to. The commands are no
   * transaction, since a server with replicas refuses renewals in one, and confirms no release in
   * one. A failure closes the link.
   */
  public List<Object> exchange(List<List<String>> commands, boolean asking, long timeout)
      throws IOException, InterruptedException {
    List<Object> replies = new ArrayList<>(commands.size());
    try {
      while (replies.size() < commands.size()) {
        List<List<String>> packet = packet(commands, replies.size(), asking);
        List<Object> received = channel.exchange(packet, timeout);
        for (int at = asking ? 1 : 0; at < received.size(); at += asking ? 2 : 1) {
          replies.add(received.get(at));
        }
      }
    } finally {
      if (replies.size() < commands.size()) {
        close();
      }
    }
    answeredAt = Clock.now();
    return replies;
  }

  private static List<List<String>> packet(List<List<String>> commands, int from, boolean asking) {
    if (commands.size() == 1 && !asking) {
      return commands;
    }
    List<List<String>> packet = new ArrayList<>();
    int bytes = 0;
    for (List<String> command : commands.subList(from, commands.size())) {
      bytes += ASKING_BYTES + framed(command.size());
      for (String word : command) {
        int length = word.getBytes(UTF_8).length;
        bytes += framed(length) + length + 2;
      }
      if (bytes > PACKET_BYTES && !packet.isEmpty()) {
        break;
      }
      if (asking) {
        packet.add(ASKING);
      }
      packet.add(command);
    }
    return packet;
  }

  /** The size of a RESP header. */
  private static int framed(int count) {
    return Integer.toString(count).length() + 3;
  }

  /** Sends one command, and throws its error reply. */
  public Object query(long timeout, String... command) throws IOException, InterruptedException {
    Object reply = exchange(List.of(List.of(command)), false, timeout).get(0);
    if (reply instanceof ErrorReply) {
      throw (ErrorReply) reply;
    }
    return reply;
  }

  /** Throws if the server closed the connection while it was idle. */
  public void checkOpen(long timeout) throws IOException, InterruptedException {
    if (!channel.noticesClosing() && Clock.now() - answeredAt > JUST_NOW) {
      exchange(List.of(List.of("PING")), false, timeout);
    }
  }

  /** Does nothing if the link has been closed. */
  public void putBack() {
    if (!returned.getAndSet(true)) {
      home.takeBack(channel, answeredAt, true);
    }
  }

  /** Does nothing if the link has been put back. */
  public void close() {
    if (!returned.getAndSet(true)) {
      home.takeBack(channel, answeredAt, false);
    }
  }

  public boolean isOpen() {
    return !returned.get() && channel.isOpen();
  }
}
