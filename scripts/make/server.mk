# Checking the module, the Rust crates, the scripts and the packages.

SERVERS ?= redis-7.0 redis-8.8 valkey-9.1
ALL_SERVERS := redis-7.0 redis-7.2 redis-7.4 redis-8.0 redis-8.8 valkey-8.0 valkey-8.1 valkey-9.0 valkey-9.1

SUITES ?= module topology
VARIANTS ?= plain
ALL_VARIANTS := plain io-threads lazyfree
ARGS_FOR_io-threads := --io-threads 2 --io-threads-do-reads yes
ARGS_FOR_lazyfree := $(foreach cause,eviction expire server-del user-del user-flush,--lazyfree-lazy-$(cause) yes) \
	--replica-lazy-flush yes

# Most tests wait for a server, so more of them run at once than there are cores.
export RUST_TEST_THREADS ?= 12
export HOLDFAST_TESTBED ?= $(TARGET_DIR)/debug/holdfast-testbed

# Always the whole workspace: a part of it has other features, and would compile everything again.
CARGO_TEST := cargo test --locked --workspace
# Naming a test selects the same features.
CARGO_BUILD := cargo build --locked --workspace --test module
CLIPPY := cargo clippy --locked --workspace
BATS := scripts/need-command.sh bats bats && bats

# Usage: $(call on-each-server,COMMAND)
on-each-server = set -e; export HOLDFAST_SERVER; \
	for name in $(SERVERS); do HOLDFAST_SERVER=$$(scripts/server-path.sh $$name); $1; done

.PHONY: test test-variants test-servers test-invariants test-operations test-packages test-arm64 memcheck testbed
.PHONY: lint lint-rust lint-peers lint-scripts

## Check it

test: toolchain server module ## Run the Rust tests on this machine's Redis
	@scripts/need.sh openssl bsdutils
	scripts/tally.sh $(CARGO_TEST) --no-fail-fast

test-variants: ## Run the server's tests on every supported server: plain, with io-threads and with lazyfree
	$(MAKE) test-servers SERVERS="$(ALL_SERVERS)" VARIANTS="$(ALL_VARIANTS)"

test-servers: toolchain server module
	$(if $(filter-out $(ALL_VARIANTS),$(VARIANTS)),$(error The variants are: $(ALL_VARIANTS)))
	@$(call on-each-server,$(foreach variant,$(VARIANTS),echo "== $$name: $(variant)"; \
		HOLDFAST_SERVER_ARGS="$(ARGS_FOR_$(variant))" $(CARGO_TEST) --no-fail-fast $(addprefix --test ,$(SUITES)) -- $(ONLY);) true)

# These take the debug build too long, and the simulation checks the same invariants in bulk.
BULK_TESTS := backlog:: barring::at_the_cap footprint::readers_that_leave shared::a_key_takes_a_hundred_thousand

# The debug build checks its invariants as it runs.
test-invariants: toolchain
	$(CARGO_BUILD) --lib
	$(MAKE) test-servers HOLDFAST_MODULE="$(TARGET_DIR)/debug/libholdfast.so" SUITES=module \
		ONLY="$(addprefix --skip ,$(BULK_TESTS)) $(ONLY)"

# What `make test` leaves out, because it needs other servers, other releases or Prometheus.
test-operations: testbed
	@scripts/need.sh git prometheus prometheus-redis-exporter yq
	$(CARGO_TEST) --test old_server --test upgrade --test old_module
	promtool check config deploy/monitoring/prometheus.yml
	promtool test rules tests/monitoring/rules.yml
	@# Each test mostly waits for its own Prometheus, so all run at once.
	$(CARGO_TEST) --test monitoring -- --test-threads 24
	$(BATS) tests/scripts

COMPOSE := $(TARGET_DIR)/compose/bin/docker-compose

test-packages: package package-musl testbed $(COMPOSE)
	@scripts/need.sh fakeroot git jq python3-venv
	export CARGO_TARGET_DIR="$(TARGET_DIR)/test-packages" COMPOSE="$(COMPOSE)" && \
		$(BATS) $(addprefix tests/packages/,packages.bats jars.bats go.bats node.bats docker.bats)
	MAVEN_CACHE="$(TARGET_DIR)/spring-boot-maven" $(PYTEST) 0 tests/spring_boot
	@# The tests that are left out build modules of their own, for glibc, which that server cannot load.
	export HOLDFAST_SERVER && HOLDFAST_SERVER=$$(scripts/server-path.sh redis-musl) && bats tests/packages/musl.bats && \
		HOLDFAST_MODULE="$(MUSL_BIN)/libholdfast.so" $(CARGO_TEST) --test module -- \
		--skip other_modules:: --skip failed_saves:: --skip a_panic_becomes

# Under emulation. The tests that are left out load code that is built for this machine, or work in bulk.
test-arm64: package-arm64
	export HOLDFAST_SERVER && HOLDFAST_SERVER=$$(scripts/server-path.sh redis-arm64) && $(BATS) tests/packages/arm64.bats && \
		HOLDFAST_MODULE="$(ARM64_BIN)/libholdfast.so" $(CARGO_TEST) --test module -- --test-threads 4 $(ONLY) \
		--skip other_modules:: --skip failed_saves:: --skip a_panic_becomes --skip backlog::

$(COMPOSE):
	micromamba create --yes --quiet --prefix "$(TARGET_DIR)/compose" --override-channels --channel conda-forge docker-compose=5

memcheck: toolchain server module
	@scripts/need-command.sh valgrind valgrind
	scripts/memcheck.sh "$(TARGET_DIR)/memcheck" $(CARGO_TEST) --test module -- --test-threads 4 $(ONLY)

lint: lint-rust lint-peers lint-python lint-java lint-go lint-node lint-scripts ## Run the formatters' checks, the linters and the type checkers

lint-scripts:
	@scripts/need-command.sh shellcheck shellcheck
	git ls-files -z '*.sh' '*.bash' '*.bats' .ci/run | xargs -0 shellcheck
	@scripts/need-command.sh luacheck lua-check
	luacheck --quiet --no-color --std lua51 --read-globals redis KEYS ARGV -- $$(git ls-files '*.lua')

lint-rust: toolchain
	cargo fmt --all --check
	cargo fmt --check --manifest-path tests/fuzz/Cargo.toml
	$(CLIPPY) --all-targets -- -D warnings
	@# That leaves out the suites that run only when named.
	$(CLIPPY) --test '*' -- -D warnings

# The benchmarks' clients for other lock servers. Their libraries take minutes to build, so CI leaves this out.
lint-peers: toolchain
	@scripts/need.sh protobuf-compiler libprotobuf-dev
	cargo clippy --locked --package holdfast-bench --features peers -- -D warnings

# The testkit as a program, which starts the servers of the tests that are not written in Rust.
testbed: toolchain server module
	$(CARGO_BUILD) --bin holdfast-testbed
