# The long runs: campaigns, searches and benchmarks.

CHAOS = "$(TARGET_DIR)/debug/holdfast-chaos" $(foreach name,$(DRIVERS),--driver "$(call driver,$(name))")
# The kind of run and its options follow.
CHAOS_ON_SERVERS = set --; $(call on-each-server,set -- "$$@" --server "$$HOLDFAST_SERVER"); \
	$(CHAOS) "$$@" --only "$(ONLY)" $(if $(LANES),--lanes $(LANES))
RUNS ?= 20

FUZZERS ?= arguments records snapshots journals reports orders bus_messages
FUZZ_SECONDS ?= 600
SOAK_SECONDS ?= 600

BENCH_RUN := cargo run --locked --release --package holdfast-bench
PEER_PATHS := PATH="$$PATH:$$(printf '%s:' /usr/lib/postgresql/*/bin)/usr/bin" \
	CLASSPATH="$${CLASSPATH:-/usr/share/java/zookeeper.jar}"
PUT_ROWS := tests/benches/put-rows.sh
NEED_PEERS := scripts/need.sh postgresql etcd-server libzookeeper-java default-jre-headless \
	protobuf-compiler libprotobuf-dev

.PHONY: chaos episodes rehearse-upgrade chaos-short model soak fuzz
.PHONY: bench bench-peers bench-docs bench-java bench-go bench-node bench-python

chaos episodes rehearse-upgrade chaos-short: server module drivers

# A run of only some scenarios or storms has no quota of faults.
chaos: ## Inject overlapping faults into every kind of deployment on three servers, and check the history
	@$(CHAOS_ON_SERVERS) campaign $(if $(STORMS),--storms $(STORMS)) \
		$(if $(ONLY)$(STORMS),,--quota $$((667 * $(words $(SERVERS)))))

episodes:
	@$(CHAOS_ON_SERVERS) episodes --runs $(RUNS)

# It runs the last release's Rust client, so the other drivers need not be built.
rehearse-upgrade: DRIVERS = rust-blocking
rehearse-upgrade:
	@$(CHAOS_ON_SERVERS) upgrades

chaos-short:
	@$(CHAOS) campaign --storms 1
	@$(CHAOS) episodes --runs 1 --untimed
	@$(CHAOS) upgrades --only "Sentinel, majority mode on" --untimed

# HOLDFAST_SEED=n replays one run, and prints its transcript.
SOAK = HOLDFAST_SOAK_SECONDS=$(SOAK_SECONDS) \
	CARGO_PROFILE_RELEASE_DEBUG_ASSERTIONS=true CARGO_PROFILE_RELEASE_OVERFLOW_CHECKS=true \
	cargo test --release --locked

model: toolchain
	$(SOAK) --package holdfast-model --test model -- --nocapture any_faults

soak: toolchain
	$(SOAK) --package holdfast-core --test simulation -- --nocapture the_engine_agrees

# The parsers have no unsafe code, so they need no sanitizer, and so no nightly compiler.
fuzz:
	@scripts/need-command.sh c++ g++
	@command -v cargo-fuzz >/dev/null || { echo "Installing cargo-fuzz."; cargo install --locked cargo-fuzz; }
	for fuzzer in $(FUZZERS); do \
		cargo fuzz run --fuzz-dir tests/fuzz --sanitizer none --debug-assertions $$fuzzer -- -dict=tests/fuzz/keywords.dict \
			-max_total_time=$(FUZZ_SECONDS) -len_control=0 -timeout=10 -malloc_limit_mb=64 -print_final_stats=1 || exit; \
	done

## Measure it

bench bench-peers bench-docs: toolchain server module

bench: ## Measure speed, failover and memory beside other Redis locks (BENCH=--help)
	$(BENCH_RUN) -- $(BENCH)

bench-peers: ## Measure three nodes, contention and dead holders beside PostgreSQL, etcd and ZooKeeper
	@$(NEED_PEERS)
	$(PEER_PATHS) $(BENCH_RUN) --features peers -- $(or $(BENCH),group outages contention dead-holder)

bench-docs:
	@$(NEED_PEERS)
	set --; $(call on-each-server,set -- "$$@" --server "$$HOLDFAST_SERVER"); \
		$(PEER_PATHS) $(BENCH_RUN) --features peers -- "$$@" --update $(BENCH)

bench-java: testbed maven
	$(call build-java-module,benchmark)
	$(PUT_ROWS) java -cp "$(call java-classpath,benchmark)" $(BENCH) io.holdfast.benchmark.Benchmark

bench-go: testbed go-toolchain
	$(PUT_ROWS) go -C clients/go/tests run ./benchmark

bench-node: testbed $(NODE_BUILT)
	$(PUT_ROWS) node $(NODE_DIR)/benchmark/benchmark.mjs

bench-python: testbed venv
	$(PUT_ROWS) "$(VENV)/bin/python" clients/python/benchmark/benchmark.py
