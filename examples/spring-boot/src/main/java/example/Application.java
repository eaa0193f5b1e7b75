package example;

import net.javacrumbs.shedlock.core.LockProvider;
import net.javacrumbs.shedlock.provider.redis.spring.RedisLockProvider;
import net.javacrumbs.shedlock.spring.annotation.EnableSchedulerLock;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.integration.redis.util.RedisLockRegistry;
import org.springframework.integration.support.leader.LockRegistryLeaderInitiator;
import org.springframework.integration.support.locks.LockRegistry;
import org.springframework.scheduling.annotation.EnableScheduling;

/**
 * An application with the locks of Redisson, Spring Integration and ShedLock. Start several. Only
 * its pom and the property holdfast.take know of Holdfast.
 */
@SpringBootApplication
@EnableScheduling
@EnableSchedulerLock(defaultLockAtMostFor = "10m")
public class Application {
  /** Takes the server from Spring's usual spring.data.redis settings. */
  public static void main(String[] arguments) {
    SpringApplication.run(Application.class, arguments);
  }

  @Bean
  LockProvider lockProvider(RedisConnectionFactory redis) {
    return new RedisLockProvider(redis);
  }

  @Bean
  LockRegistry<?> lockRegistry(RedisConnectionFactory redis) {
    return new RedisLockRegistry(redis, "jobs", 15_000);
  }

  @Bean
  LockRegistryLeaderInitiator leaderInitiator(LockRegistry<?> registry) {
    return new LockRegistryLeaderInitiator(registry);
  }
}
