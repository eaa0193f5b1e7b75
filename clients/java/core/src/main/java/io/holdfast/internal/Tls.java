package io.holdfast.internal;

import java.io.IOException;
import java.net.Socket;
import java.security.NoSuchAlgorithmException;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSocket;

/** How one connection is secured. */
public final class Tls {
  private static final int HANDSHAKE_MILLIS = 10_000;

  private final SSLContext context;
  private final String host;
  private final SSLParameters parameters;

  /** The certificate must be the host's. Null ciphers or protocols stand for the context's own. */
  public Tls(SSLContext context, String host, String[] ciphers, String[] protocols) {
    this.context = context;
    this.host = host;
    parameters = new SSLParameters(ciphers, protocols);
    parameters.setEndpointIdentificationAlgorithm("HTTPS");
  }

  /** Trusts what the JVM trusts. */
  public static Tls byDefault(String host) throws IOException {
    try {
      return new Tls(SSLContext.getDefault(), host, null, null);
    } catch (NoSuchAlgorithmException e) {
      throw new IOException(e);
    }
  }

  /** Takes a certificate that is for another host. */
  public void skipHostCheck() {
    parameters.setEndpointIdentificationAlgorithm(null);
  }

  Socket secure(Socket plain) throws IOException {
    SSLSocket socket =
        (SSLSocket) context.getSocketFactory().createSocket(plain, host, plain.getPort(), true);
    socket.setSSLParameters(parameters);
    socket.setSoTimeout(HANDSHAKE_MILLIS);
    socket.startHandshake();
    return socket;
  }
}
