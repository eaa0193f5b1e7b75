package io.holdfast.boottests;

/** The library whose connection factory Boot makes. */
enum Library {
  LETTUCE,
  JEDIS,
  REDISSON
}
