package io.holdfast.testing;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.Socket;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A server or a Sentinel. */
public final class Server {
  public static final String HOST = "127.0.0.1";

  private final Orders orders;
  private final int port;

  Server(Orders orders, int port) {
    this.orders = orders;
    this.port = port;
  }

  public int port() {
    return port;
  }

  public String url() {
    return "redis://" + HOST + ":" + port;
  }

  /**
   * Sends a command on a new connection, and gives a Long, a String, a List or null. An error reply
   * is an {@link IllegalStateException}.
   */
  public Object call(Object... words) {
    StringBuilder request = new StringBuilder("*" + words.length + "\r\n");
    for (Object word : words) {
      String text = word.toString();
      request.append("$" + text.getBytes(UTF_8).length + "\r\n" + text + "\r\n");
    }
    try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), port)) {
      socket.setSoTimeout(60_000);
      socket.getOutputStream().write(request.toString().getBytes(UTF_8));
      return read(new BufferedInputStream(socket.getInputStream()));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static Object read(InputStream in) throws IOException {
    String line = line(in);
    String rest = line.substring(1);
    return switch (line.charAt(0)) {
      case '+' -> rest;
      case ':' -> Long.parseLong(rest);
      case '$' -> rest.equals("-1") ? null : bulk(in, Integer.parseInt(rest));
      case '*' -> rest.equals("-1") ? null : list(in, Integer.parseInt(rest));
      default -> throw new IllegalStateException(rest);
    };
  }

  private static String line(InputStream in) throws IOException {
    StringBuilder line = new StringBuilder();
    for (int next = in.read(); next != '\n'; next = in.read()) {
      if (next < 0) {
        throw new EOFException();
      }
      line.append((char) next);
    }
    return line.toString().stripTrailing();
  }

  private static String bulk(InputStream in, int length) throws IOException {
    return new String(in.readNBytes(length + 2), 0, length, UTF_8);
  }

  private static List<Object> list(InputStream in, int size) throws IOException {
    List<Object> items = new ArrayList<>();
    while (items.size() < size) {
      items.add(read(in));
    }
    return items;
  }

  /** A numeric field of INFO. */
  public long info(String field) {
    return number(field + ":").orElseThrow();
  }

  /** How often the server has run a command, such as {@code lock.acquire}. */
  public long calls(String command) {
    return number("cmdstat_" + command + ":calls=").orElse(0L);
  }

  private Optional<Long> number(String prefix) {
    Pattern field = Pattern.compile("(?m)^" + Pattern.quote(prefix) + "(\\d+)");
    Matcher found = field.matcher((String) call("INFO", "everything"));
    return found.find() ? Optional.of(Long.parseLong(found.group(1))) : Optional.empty();
  }

  public boolean exists(String key) {
    return call("EXISTS", key).equals(1L);
  }

  /** Stops the process, as SIGSTOP does. */
  public void pause() {
    orders.give("pause", "port", port);
  }

  public void resume() {
    orders.give("resume", "port", port);
  }

  public void kill() {
    orders.give("kill", "port", port);
  }
}
