package io.holdfast.redisson;

class ContractOnBothLocksTest extends ClientContract {
  ContractOnBothLocksTest() {
    super(Deploy.BOTH);
  }
}
