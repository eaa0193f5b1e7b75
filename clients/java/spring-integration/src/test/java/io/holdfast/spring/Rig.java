package io.holdfast.spring;

import io.holdfast.Holdfast;
import io.holdfast.lettuce.LettuceTransport;
import io.holdfast.testing.Server;
import io.holdfast.testing.Testbed;
import io.lettuce.core.RedisClient;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.AfterEach;
import org.springframework.integration.leader.Context;
import org.springframework.integration.leader.DefaultCandidate;
import org.springframework.integration.support.leader.LockRegistryLeaderInitiator;
import org.springframework.integration.support.locks.LockRegistry;

/** A server for each test, and clients and candidates that end with it. */
abstract class Rig {
  final Testbed testbed = new Testbed();
  final Server server = testbed.server();

  /** What the candidates were told, in order. */
  final List<String> events = new CopyOnWriteArrayList<>();

  final Deque<Runnable> endings = new ArrayDeque<>(List.of(testbed::close));

  @AfterEach
  void end() {
    endings.forEach(Runnable::run);
  }

  Holdfast connect() {
    return connect(server.url(), Duration.ofSeconds(30));
  }

  Holdfast connect(String url, Duration timeout) {
    RedisClient redis = RedisClient.create(url);
    endings.push(redis::shutdown);
    Holdfast holdfast = Holdfast.builder(LettuceTransport.of(redis)).timeout(timeout).build();
    endings.push(holdfast::close);
    return holdfast;
  }

  LockRegistryLeaderInitiator stand(String name, LockRegistry<?> registry) {
    DefaultCandidate candidate =
        new DefaultCandidate(name, "leader") {
          @Override
          public void onGranted(Context context) {
            events.add(name + " leads");
          }

          @Override
          public void onRevoked(Context context) {
            events.add(name + " follows");
          }
        };
    LockRegistryLeaderInitiator initiator = new LockRegistryLeaderInitiator(registry, candidate);
    initiator.setHeartBeatMillis(50);
    initiator.start();
    endings.push(initiator::stop);
    return initiator;
  }
}
