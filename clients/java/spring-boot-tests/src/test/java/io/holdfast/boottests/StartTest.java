package io.holdfast.boottests;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.holdfast.testing.Server;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.util.Objects;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import org.redisson.Redisson;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.support.DefaultListableBeanFactory;
import org.springframework.boot.diagnostics.FailureAnalyzer;
import org.springframework.context.support.GenericApplicationContext;
import org.springframework.core.env.Environment;
import org.springframework.core.env.StandardEnvironment;
import org.springframework.core.io.support.SpringFactoriesLoader;
import org.springframework.core.io.support.SpringFactoriesLoader.ArgumentResolver;
import org.springframework.data.redis.connection.RedisStaticMasterReplicaConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.integration.redis.util.RedisLockRegistry;

/** With the starter added, an application still starts, or is told what to change. */
class StartTest extends Rig {
  private static final String EAGER = "spring.main.lazy-initialization=false";

  @Test
  void withoutLocksNoSettingsAreRead() throws Exception {
    configuresAll = true;
    var nodes = new RedisStaticMasterReplicaConfiguration(Server.HOST, testbed.freePort());
    InvocationHandler nothing = (proxy, method, arguments) -> method.invoke(nodes, arguments);
    Class<?>[] type = {RedissonClient.class};
    var mock = (RedissonClient) Proxy.newProxyInstance(type[0].getClassLoader(), type, nothing);
    var application =
        start(
            Library.LETTUCE,
            context -> {
              context.registerBean(
                  LettuceConnectionFactory.class, () -> new LettuceConnectionFactory(nodes));
              context.registerBean(RedissonClient.class, () -> mock);
            },
            EAGER);
    assertThat(application.getBean(RedissonClient.class)).isSameAs(mock);
    assertThat(ActuatorTest.health(application)).startsWith("UNKNOWN");
  }

  @Test
  void aRedissonThatLocksCannotFollowStopsTheStartUnlessItKeepsItsLocks() {
    Config config = new Config().setLazyInitialization(true).setNettyThreads(1);
    config.useReplicatedServers().addNodeAddress("redis://127.0.0.1:" + testbed.freePort());
    Consumer<GenericApplicationContext> beans =
        context ->
            context.registerBean(
                RedissonClient.class,
                () -> Redisson.create(config),
                it -> it.setDestroyMethodName("shutdown"));
    assertThatThrownBy(() -> start(Library.LETTUCE, beans, EAGER))
        .hasMessageContainingAll("replicated mode", "set holdfast.url, or holdfast.take=old");
    assertThat(start(Library.LETTUCE, beans, EAGER, "holdfast.take=old").isActive()).isTrue();
  }

  record NeedsTheClass(RedisLockRegistry registry) {}

  @Test
  void injectingAnOldClassNamesTheInterface() {
    Consumer<GenericApplicationContext> userFirst =
        context -> {
          context.registerBean(NeedsTheClass.class);
          context.registerBean(TakeoverTest.OldLocks.class);
        };
    Throwable wrongType = catchThrowable(() -> start(Library.LETTUCE, userFirst, EAGER));
    assertThat(advice(wrongType)).startsWith("Inject it as LockRegistry");

    var application = start(Library.LETTUCE, userFirst);
    application.getBean("registry");
    Throwable missing = catchThrowable(() -> application.getBean(NeedsTheClass.class));
    assertThat(advice(missing)).startsWith("Inject it as LockRegistry");
  }

  /** What Boot prints under "Action". */
  private static String advice(Throwable failure) {
    ArgumentResolver arguments =
        ArgumentResolver.of(BeanFactory.class, new DefaultListableBeanFactory())
            .and(Environment.class, new StandardEnvironment());
    return SpringFactoriesLoader.forDefaultResourceLocation()
        .load(FailureAnalyzer.class, arguments, (type, name, unloadable) -> {})
        .stream()
        .map(analyzer -> analyzer.analyze(failure))
        .filter(Objects::nonNull)
        .findFirst()
        .orElseThrow()
        .getAction();
  }
}
