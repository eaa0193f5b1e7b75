package io.holdfast.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.holdfast.spi.Connection;
import io.holdfast.spi.ErrorReply;
import java.io.BufferedInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.util.ArrayList;
import java.util.List;

/** A connection that needs no Redis library. It speaks RESP2. */
public final class PlainConnection extends SocketConnection {
  private static final int CONNECT_MILLIS = 2000;

  private final DataInputStream input;

  private PlainConnection(Socket socket) throws IOException {
    super(socket);
    input = new DataInputStream(new BufferedInputStream(socket.getInputStream()));
  }

  /** Connects to a Unix socket. */
  public static Connection open(String path) throws IOException {
    return new PlainConnection(new UnixSocket(UnixSocket.addressOf(path)));
  }

  /** Connects to the first of the host's addresses that answers. {@code tls} may be null. */
  public static Connection open(String host, int port, Tls tls) throws IOException {
    IOException failure = null;
    for (InetAddress address : InetAddress.getAllByName(host)) {
      Socket socket = new Socket();
      try {
        socket.setTcpNoDelay(true);
        socket.setKeepAlive(true);
        socket.connect(new InetSocketAddress(address, port), CONNECT_MILLIS);
        return new PlainConnection(tls == null ? socket : tls.secure(socket));
      } catch (IOException e) {
        // A refusal at one address says less than a bad certificate at another.
        failure = failure == null || socket.isConnected() ? e : failure;
        socket.close();
      }
    }
    throw failure;
  }

  @Override
  protected Object read(int timeoutMillis) throws IOException {
    try {
      return readValue();
    } catch (NumberFormatException e) {
      throw new IOException("this is not a Redis server", e);
    }
  }

  private Object readValue() throws IOException {
    byte kind = input.readByte();
    String line = readLine();
    switch (kind) {
      case '+':
        return line;
      case '-':
        throw new ErrorReply(line);
      case ':':
        return Long.valueOf(line);
      case '$':
        return line.equals("-1") ? null : readText(Integer.parseInt(line));
      case '*':
        return line.equals("-1") ? null : readList(Integer.parseInt(line));
      default:
        throw new IOException("this is not a Redis server");
    }
  }

  private String readLine() throws IOException {
    ByteArrayOutputStream line = new ByteArrayOutputStream();
    for (byte next = input.readByte(); next != '\r'; next = input.readByte()) {
      line.write(next);
    }
    input.readByte();
    return line.toString(UTF_8);
  }

  private String readText(int length) throws IOException {
    String text = new String(input.readNBytes(length), UTF_8);
    readLine();
    return text;
  }

  private List<Object> readList(int size) throws IOException {
    List<Object> items = new ArrayList<>();
    while (items.size() < size) {
      items.add(readValue());
    }
    return items;
  }
}
