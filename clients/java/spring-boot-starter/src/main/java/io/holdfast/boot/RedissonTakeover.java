package io.holdfast.boot;

import io.holdfast.Holdfast;
import io.holdfast.internal.Settings;
import io.holdfast.redisson.RedissonFacade;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Supplier;
import org.redisson.Redisson;
import org.redisson.RedissonReactive;
import org.redisson.RedissonRx;
import org.redisson.api.RedissonClient;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.util.function.SingletonSupplier;

/** Puts a facade in the place of each {@link RedissonClient} bean. */
final class RedissonTakeover implements EarlyProcessor, SmartInitializingSingleton {
  private final Clients clients;
  private final List<Supplier<Holdfast>> ofFacades = new CopyOnWriteArrayList<>();

  RedissonTakeover(Clients clients) {
    this.clients = clients;
  }

  @Override
  public Object postProcessAfterInitialization(Object bean, String name) {
    if (bean instanceof Redisson client) {
      return clients.takesOver(name) ? facade(client) : client;
    } else if (bean instanceof RedissonClient && !RedissonFacade.isFacade(bean)) {
      Clients.LOG.warn("'{}' is not taken over: it is a mock, or wraps another client", name);
    } else if (Transports.extendsClass(bean, Transports.REDISSON_FACTORY)) {
      // It casts its client to Redisson's own class, and takes no locks.
      RedissonClient client = Settings.read(bean, "redisson", RedissonClient.class);
      if (RedissonFacade.isFacade(client)) {
        new DirectFieldAccessor(bean).setPropertyValue("redisson", RedissonFacade.unwrap(client));
      }
    } else if (bean instanceof RedissonReactive || bean instanceof RedissonRx) {
      clients.refuseIfMissed(name, bean);
    }
    return bean;
  }

  /** So that settings which will not do stop the start, and not the first lock. */
  @Override
  public void afterSingletonsInstantiated() {
    for (Supplier<Holdfast> holdfast : ofFacades) {
      var unused = holdfast.get();
    }
  }

  private RedissonClient facade(RedissonClient client) {
    // Not yet, because the application's own Holdfast bean may depend on this one.
    Supplier<Holdfast> holdfast = SingletonSupplier.of(() -> clients.replacing(client));
    ofFacades.add(holdfast);
    RedissonFacade facade = new RedissonFacade(client, holdfast, clients.properties.prefix());
    return clients.takesBoth() ? facade.takingBoth() : facade.takingNew();
  }
}
