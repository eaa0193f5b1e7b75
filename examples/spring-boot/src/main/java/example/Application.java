package example;

import io.holdfast.Holdfast;
import io.holdfast.lettuce.LettuceTransport;
import io.holdfast.shedlock.HoldfastLockProvider;
import io.holdfast.spring.HoldfastLockRegistry;
import net.javacrumbs.shedlock.core.LockProvider;
import net.javacrumbs.shedlock.spring.annotation.EnableSchedulerLock;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.integration.support.leader.LockRegistryLeaderInitiator;
import org.springframework.scheduling.annotation.EnableScheduling;

/** Start several. One of them leads, and each run of the job happens in only one. */
@SpringBootApplication
@EnableScheduling
@EnableSchedulerLock(defaultLockAtMostFor = "10m")
public class Application {
  /** Takes the server from Spring's usual spring.data.redis settings. */
  public static void main(String[] arguments) {
    SpringApplication.run(Application.class, arguments);
  }

  @Bean
  Holdfast holdfast(LettuceConnectionFactory redis) {
    return Holdfast.create(LettuceTransport.of(redis.getRequiredNativeClient()));
  }

  @Bean
  LockProvider lockProvider(Holdfast holdfast) {
    return new HoldfastLockProvider(holdfast);
  }

  @Bean
  LockRegistryLeaderInitiator leaderInitiator(Holdfast holdfast) {
    return new LockRegistryLeaderInitiator(new HoldfastLockRegistry(holdfast, "jobs"));
  }
}
