import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.Socket;
import java.util.ArrayList;
import java.util.List;

/** Just enough of a Redis client for plain ASCII words, with a connection for each command. */
final class SocketCommands implements RedisLock.Commands {
  private final int port;

  SocketCommands(int port) {
    this.port = port;
  }

  @Override
  public Object send(String command, String... arguments) {
    try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), port)) {
      String line = command + " " + String.join(" ", arguments) + "\r\n";
      socket.getOutputStream().write(line.getBytes(UTF_8));
      return read(new BufferedReader(new InputStreamReader(socket.getInputStream(), UTF_8)));
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
  }

  private static Object read(BufferedReader input) throws IOException {
    String line = input.readLine();
    String rest = line.substring(1);
    if (line.equals("$-1") || line.equals("*-1")) {
      return null;
    }
    switch (line.charAt(0)) {
      case '-':
        throw new IllegalStateException(rest);
      case ':':
        return Long.valueOf(rest);
      case '$':
        return input.readLine();
      case '*':
        List<Object> items = new ArrayList<>();
        while (items.size() < Integer.parseInt(rest)) {
          items.add(read(input));
        }
        return items;
      default:
        return rest;
    }
  }
}
