package io.holdfast.boottests;

/** The library whose connection factory Boot makes. */
enum Library {
  LETTUCE,
  JEDIS,
  REDISSON;

  private static final String REDISSONS =
      "org.redisson.spring.starter.RedissonAutoConfigurationV2,"
          + "org.redisson.spring.starter.RedissonAutoConfigurationV4";

  String[] properties() {
    return this == REDISSON
        ? new String[0]
        : new String[] {
          "spring.data.redis.client-type=" + name(), "spring.autoconfigure.exclude=" + REDISSONS
        };
  }
}
