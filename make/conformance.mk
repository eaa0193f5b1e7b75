# The conformance suite, for each client's driver.

DRIVERS ?= rust-blocking rust-tokio python-threads python-asyncio python-gevent java-lettuce java-jedis
DRIVER_FOR_rust = '$(TARGET_DIR)/debug/holdfast-driver'
DRIVER_FOR_python = '$(TARGET_DIR)/venv/bin/python' clients/python/conformance/driver.py
DRIVER_FOR_java = $(JAVA_DRIVER)
driver = $(DRIVER_FOR_$(firstword $(subst -, ,$1))) $(lastword $(subst -, ,$1))

# The two Java drivers differ only in their transport, and Lettuce is slow to start.
TRANSPORT_SCENARIOS := cancelling:: cluster:: resending:: urls::

.PHONY: conformance conformance-short drivers

drivers: toolchain venv $(if $(filter java-%,$(DRIVERS)),java-driver)
	$(CARGO_BUILD) --bin holdfast-driver

conformance: conformance-on-redis-7.0 conformance-on-redis-8.8 conformance-on-valkey-9.1 ## Hold each client to the contract, on three servers

conformance-short: ## The same with each driver on one server
	$(MAKE) conformance-on-redis-7.0 DRIVERS="rust-blocking python-gevent"
	$(MAKE) conformance-on-redis-8.8 DRIVERS="python-threads java-jedis"
	$(MAKE) conformance-on-valkey-9.1 DRIVERS="rust-tokio python-asyncio"
	$(MAKE) conformance-on-valkey-9.1 DRIVERS="java-lettuce" SCENARIOS="$(TRANSPORT_SCENARIOS)"

# Nearly all of a scenario's time is spent waiting.
conformance-on-%: server module drivers
	export HOLDFAST_SERVER && HOLDFAST_SERVER=$$(scripts/server-path.sh $*) $(foreach name,$(DRIVERS),&& \
		HOLDFAST_DRIVER="$(call driver,$(name))" cargo test --locked --workspace --test conformance -- --test-threads 12 $(SCENARIOS))
