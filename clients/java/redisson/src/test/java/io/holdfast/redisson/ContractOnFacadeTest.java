package io.holdfast.redisson;

class ContractOnFacadeTest extends ClientContract {
  ContractOnFacadeTest() {
    super(Deploy.NEW);
  }
}
