package io.holdfast.boot;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.holdfast.Holdfast;
import io.holdfast.LockListener;
import io.holdfast.LockLostException;
import io.holdfast.boot.HoldfastProperties.Take;
import io.holdfast.spi.Transport;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.beans.factory.DisposableBean;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.beans.factory.support.MergedBeanDefinitionPostProcessor;
import org.springframework.beans.factory.support.RootBeanDefinition;
import org.springframework.boot.ssl.SslBundles;

/**
 * Makes a client for each Redis that has locks, and closes every client, also the application's
 * own. Spring makes a post-processor before the other beans, and so destroys it after them.
 */
final class Clients
    implements EarlyProcessor,
        MergedBeanDefinitionPostProcessor,
        SmartInitializingSingleton,
        DisposableBean {
  static final Logger LOG = LoggerFactory.getLogger("io.holdfast");
  static final String BEAN = "autoConfiguredHoldfast";

  /** A scheduler interrupts its last jobs, and does not wait for them to unlock. */
  private static final long LAST_UNLOCKS = SECONDS.toNanos(2);

  private static final Set<String> REDISSONS =
      Set.of("org.redisson.Redisson", "org.redisson.RedissonReactive", "org.redisson.RedissonRx");

  final HoldfastProperties properties;
  final Set<Holdfast> all = ConcurrentHashMap.newKeySet();
  final List<LockListener> listeners = new CopyOnWriteArrayList<>();

  private final ConfigurableListableBeanFactory beans;
  private final Map<Object, Holdfast> bySettings = new ConcurrentHashMap<>();

  Clients(ConfigurableListableBeanFactory beans, HoldfastProperties properties) {
    this.beans = beans;
    this.properties = properties;
  }

  /** The one for {@code holdfast.url}, or else for the application's Redis. */
  Holdfast fromSettings() {
    if (properties.url() == null) {
      return on(Transports.mainSource(beans));
    }
    return made(
        properties, () -> Transports.ofUrl(properties, beans.getBeanProvider(SslBundles.class)));
  }

  /**
   * The one for locks that were on this source, or on an unknown one if it is null. They stay on
   * its server unless told otherwise, since other applications may share them there.
   */
  Holdfast replacing(Object source) {
    boolean hasOwnBean = !beans.containsBeanDefinition(BEAN);
    if (hasOwnBean) {
      return beans.getBean(Holdfast.class);
    }
    return source == null || properties.url() != null ? fromSettings() : on(source);
  }

  private Holdfast on(Object source) {
    try {
      Object origin = Transports.originOf(source);
      return made(origin, () -> Transports.of(origin));
    } catch (IllegalArgumentException e) {
      throw new IllegalStateException(cannotUse(source, e.getMessage()), e);
    } catch (LinkageError e) {
      // As a cause, it would have Boot print its own advice in place of ours.
      throw new IllegalStateException(cannotUse(source, "its version is not supported: " + e));
    }
  }

  private static String cannotUse(Object source, String reason) {
    return "Holdfast cannot use the settings of a %s (%s): set holdfast.url, or holdfast.take=old"
        .formatted(source.getClass().getName(), reason);
  }

  private Holdfast made(Object settings, Supplier<Transport> transport) {
    Holdfast client = bySettings.computeIfAbsent(settings, it -> build(transport.get()));
    all.add(client);
    return client;
  }

  private Holdfast build(Transport transport) {
    Holdfast.Builder builder = Holdfast.builder(transport).listener(new EachListener());
    if (properties.timeout() != null) {
      builder.timeout(properties.timeout());
    }
    if (properties.label() != null) {
      builder.label(properties.label());
    }
    return builder.build();
  }

  /** Tells whether a bean of the application's is to be replaced, and logs that. */
  boolean takesOver(String bean) {
    LOG.info(
        switch (properties.take()) {
          case OLD -> "'{}' takes only its old locks, as holdfast.take=old says";
          case BOTH ->
              "'{}' takes its old locks and then Holdfast's. Once every instance does,"
                  + " set holdfast.take=new";
          case NEW -> "'{}' takes only Holdfast's locks";
        },
        bean);
    return properties.take() != Take.OLD;
  }

  @Override
  public void afterSingletonsInstantiated() {
    for (String name : beans.getSingletonNames()) {
      refuseIfMissed(name, beans.getSingleton(name));
    }
  }

  /** Its locks would not exclude those of an instance in which they are Holdfast's. */
  void refuseIfMissed(String name, Object bean) {
    String type = bean == null ? "" : bean.getClass().getName();
    boolean hasOldLocks =
        REDISSONS.contains(type)
            || type.equals(RegistryTakeover.OLD)
            || (type.startsWith(ShedLockTakeover.REDIS_PROVIDERS) && type.endsWith("Provider"));
    if (hasOldLocks && properties.take() != Take.OLD) {
      throw new IllegalStateException(
          "Holdfast cannot take over the locks of '"
              + name
              + "': make it in a @Bean method, and get a reactive client from a RedissonClient bean");
    }
  }

  boolean takesBoth() {
    return properties.take() == Take.BOTH;
  }

  int heldCount() {
    return all.stream().mapToInt(Holdfast::heldCount).sum();
  }

  @Override
  public void postProcessMergedBeanDefinition(
      RootBeanDefinition definition, Class<?> type, String name) {
    if (type == Holdfast.class && definition.isSingleton()) {
      definition.setDestroyMethodName("");
    }
  }

  @Override
  public Object postProcessAfterInitialization(Object bean, String name) {
    if (bean instanceof Holdfast client) {
      all.add(client);
    }
    return bean;
  }

  @Override
  public void destroy() throws InterruptedException {
    long deadline = System.nanoTime() + LAST_UNLOCKS;
    try {
      while (heldCount() > 0 && System.nanoTime() - deadline < 0) {
        MILLISECONDS.sleep(10);
      }
    } finally {
      all.forEach(Holdfast::close);
    }
  }

  /** The meters come later than the first client, and leave out the health check. */
  private final class EachListener implements LockListener {
    private List<LockListener> of(List<String> keys) {
      return keys.get(0).equals(properties.healthKey()) ? List.of() : listeners;
    }

    @Override
    public void onWait(List<String> keys, String owner, Duration waited, boolean granted) {
      of(keys).forEach(it -> it.onWait(keys, owner, waited, granted));
    }

    @Override
    public void onHold(List<String> keys, String owner, Duration held) {
      of(keys).forEach(it -> it.onHold(keys, owner, held));
    }

    @Override
    public void onLoss(List<String> keys, String owner, LockLostException.Reason reason) {
      of(keys).forEach(it -> it.onLoss(keys, owner, reason));
    }

    @Override
    public void onResend(List<String> keys, String owner, String code) {
      of(keys).forEach(it -> it.onResend(keys, owner, code));
    }
  }
}
