package io.holdfast.testing;

import com.google.gson.JsonObject;

/** The testkit's proxy, whose methods these are. */
public final class Proxy {
  private final Orders orders;
  private final JsonObject started;

  Proxy(Orders orders, JsonObject started) {
    this.orders = orders;
    this.started = started;
  }

  public int port() {
    return started.get("port").getAsInt();
  }

  public String url() {
    return "redis://" + Server.HOST + ":" + port();
  }

  public void stall() {
    inject("stall");
  }

  public void cut() {
    inject("cut");
  }

  public void heal() {
    inject("heal");
  }

  /** Closes the connection of the next request that has this word, in place of its reply. */
  public void loseReplyTo(String word) {
    orders.give(
        "fault", "id", started.get("id"), "fault", "lose_reply_to", "word", word, "loss", "closed");
  }

  private void inject(String fault) {
    orders.give("fault", "id", started.get("id"), "fault", fault);
  }
}
