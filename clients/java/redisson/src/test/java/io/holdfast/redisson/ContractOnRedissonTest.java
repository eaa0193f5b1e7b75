package io.holdfast.redisson;

class ContractOnRedissonTest extends ClientContract {
  ContractOnRedissonTest() {
    super(Deploy.OLD);
  }
}
