package io.holdfast.boottests;

import static io.holdfast.testing.Await.until;
import static org.assertj.core.api.Assertions.assertThat;

import io.holdfast.Grant;
import io.holdfast.Holdfast;
import io.holdfast.testing.Server;
import io.micrometer.core.instrument.MeterRegistry;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import org.springframework.context.ApplicationContext;

class ActuatorTest extends Rig {
  private final Server server = testbed.server();

  static String health(ApplicationContext application) throws Exception {
    Object indicator = application.getBean("holdfastHealthIndicator");
    return indicator.getClass().getInterfaces()[0].getMethod("health").invoke(indicator).toString();
  }

  @Test
  void theLocksCanHaveAServerOfTheirOwnAndAUserWithFewRights() throws Exception {
    String user =
        Files.readAllLines(Path.of("../../../deploy/users.conf")).stream()
            .filter(line -> line.startsWith("user app "))
            .findFirst()
            .orElseThrow();
    Server locks = testbed.server(user.replace("~*", "~lock:*") + " on >s#cret%41");
    locks.call("ACL", "SETUSER", "default", "-lock.acquire");
    String[] properties = {
      "holdfast.url=" + locks.url(), "holdfast.username=app", "holdfast.password=s#cret%41"
    };
    var application = start(Library.REDISSON, at(server, properties));
    RLock lock = application.getBean(RedissonClient.class).getLock("k");
    assertThat(lock.tryLock() && lock.isLocked() && lock.isHeldByCurrentThread()).isTrue();
    assertThat(server.call("KEYS", "*")).isEqualTo(List.of("k"));
    assertThat(locks.call("KEYS", "*")).isEqualTo(List.of(PREFIX + "k"));
    lock.unlock();

    assertThat(health(application)).startsWith("UP");
    locks.call("CONFIG", "SET", "maxmemory", "1gb", "maxmemory-policy", "allkeys-lru");
    assertThat(health(application)).startsWith("DOWN").contains("MISCONF");
    assertThat(health(start(Library.LETTUCE, with(properties, "holdfast.take=old"))))
        .startsWith("UNKNOWN");
  }

  @Test
  void metersCountLocksWithoutTheirNames() throws Exception {
    configuresAll = true;
    var application = start(Library.LETTUCE, at(server));
    MeterRegistry meters = application.getBean(MeterRegistry.class);
    Holdfast holdfast = application.getBean(Holdfast.class);
    assertThat(health(application)).startsWith("UP");
    holdfast.lock("secret:1").acquire().release();
    Grant broken = holdfast.lock("secret:2").acquire();
    assertThat(holdfast.lock("secret:2").tryAcquire()).isEmpty();
    assertThat(meters.get("holdfast.held").gauge().value()).isOne();
    holdfast.breakLock("secret:2");
    var unused = broken.releaseAsync();
    until("it is released", () -> meters.get("holdfast.holds").timer().count() == 2);

    assertThat(meters.get("holdfast.waits").tag("granted", "true").timer().count()).isEqualTo(2);
    assertThat(meters.get("holdfast.waits").tag("granted", "false").timer().count()).isOne();
    assertThat(meters.get("holdfast.losses").tag("reason", "not_held").counter().count()).isOne();
    assertThat(meters.getMeters()).noneMatch(it -> it.getId().toString().contains("secret"));
  }
}
