package io.holdfast.redisson;

import io.holdfast.Holdfast;
import io.holdfast.jedis.JedisTransport;
import io.holdfast.testing.Server;
import redis.clients.jedis.JedisPooled;

class ContractOnHoldfastTest extends RLockContract {
  @Override
  Client connect(Server server) {
    JedisPooled jedis = new JedisPooled(server.url());
    Holdfast holdfast = Holdfast.create(JedisTransport.of(jedis));
    HoldfastRedisson locks = new HoldfastRedisson(holdfast, lock -> lock.lease(WATCHDOG));
    return new Client(
        locks::getLock,
        locks::getFencedLock,
        locks::getReadWriteLock,
        locks::getMultiLock,
        null,
        () -> {
          holdfast.close();
          jedis.close();
        });
  }

  @Override
  boolean hasWaiter(Server server, String name) {
    return waitsAtHoldfast(server, name);
  }
}
