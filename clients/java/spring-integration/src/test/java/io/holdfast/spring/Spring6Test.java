package io.holdfast.spring;

import static io.holdfast.testing.Await.until;
import static org.assertj.core.api.Assertions.assertThat;

import io.holdfast.Holdfast;
import org.junit.jupiter.api.Test;
import org.springframework.integration.support.locks.ExpirableLockRegistry;
import org.springframework.integration.support.locks.LockRegistry;

/** The pom runs this with Spring Integration 6 in place of 7. */
@SuppressWarnings("rawtypes")
class Spring6Test extends Rig {
  @Test
  void leadersTakeTurns() {
    assertThat(LockRegistry.class.getPackage().getImplementationVersion()).startsWith("6.");
    Holdfast holdfast = connect();
    ExpirableLockRegistry registry = Spring6.lockRegistry(holdfast, "app");
    registry.expireUnusedOlderThan(0);
    var ann = stand("ann", registry);
    until("ann's heart beats", () -> server.calls("lock.renew") > 1);
    stand("bob", Spring6.lockRegistry(holdfast, "app"));
    until("bob waits", () -> holdfast.info("app:leader").waiterCount() == 1);
    assertThat(events).containsExactly("ann leads");
    ann.stop();
    until("bob leads", () -> events.contains("bob leads") && events.contains("ann follows"));
  }
}
