package io.holdfast.spi;

import java.io.IOException;

/**
 * Opens connections with a Redis library, and the application's settings for it. Routing, pooling
 * and resending are the client's work.
 */
public interface Transport {
  /** Where to start. */
  Deployment deployment();

  /**
   * Opens a connection to a server, with the credentials and the database applied. It may block:
   * the client keeps the time.
   *
   * @throws ErrorReply if the server refuses the settings
   */
  Channel connect(Address server) throws IOException;

  /** The same for one of the deployment's Sentinels. */
  Channel connectToSentinel(Address sentinel) throws IOException;

  /** Frees what the transport has made. The application's own client stays open. */
  default void close() {}
}
