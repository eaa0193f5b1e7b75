# The tests and the linters.

MATRIX ?= redis-7.0 redis-8.8 valkey-9.1
FLOOD_SECONDS ?= 60

# Most tests wait for a server, so more of them run at once than there are cores.
RUST_TEST_THREADS ?= 8
export RUST_TEST_THREADS

# Always the whole workspace: a part of it has other features, and would compile everything again.
CARGO_TEST := cargo test --locked --workspace
# Naming a test selects the same features.
CARGO_BUILD := cargo build --locked --workspace --test module
# In a directory of its own, so that it can run beside the tests.
CLIPPY := cargo clippy --locked --workspace --features holdfast-bench/peers --target-dir "$(TARGET_DIR)/clippy"
SERVER_SUITES := $(CARGO_TEST) --no-fail-fast --test module --test topology

ALL_SERVERS := redis-7.0 redis-7.2 redis-7.4 redis-8.0 redis-8.8 valkey-9.1
VARIANTS := io-threads lazyfree
ARGS_FOR_io-threads := --io-threads 2 --io-threads-do-reads yes
ARGS_FOR_lazyfree := $(foreach cause,eviction expire server-del user-del user-flush,--lazyfree-lazy-$(cause) yes) \
	--replica-lazy-flush yes

.PHONY: test test-matrix test-variants test-debug flood memcheck test-scripts test-programs test-needs lint lint-rust lint-shell

test: test-needs ## Run the Rust tests on this machine's Redis
	scripts/tally.sh $(CARGO_TEST) --no-fail-fast

test-matrix: $(MATRIX:%=test-on-%) ## Run the server suites on Redis 7.0, Redis 8.8 and Valkey 9.1
	$(CARGO_TEST) --test old_server

test-on-%: test-needs
	server=$$(scripts/server-path.sh $*) && HOLDFAST_SERVER=$$server $(SERVER_SUITES)

test-variants: $(ALL_SERVERS:%=test-variants-on-%) test-debug ## Run them plain, with io-threads and with lazyfree on six servers

test-variants-on-%: test-on-%
	server=$$(scripts/server-path.sh $*) && HOLDFAST_SERVER=$$server $(MAKE) $(VARIANTS:%=test-with-%)

test-debug: test-needs ## Run the single-server suite on the debug build, which checks its invariants
	$(CARGO_BUILD) --lib
	HOLDFAST_MODULE="$(TARGET_DIR)/debug/$(notdir $(BUILT_MODULE))" $(CARGO_TEST) --test module

flood: $(MATRIX:%=flood-on-%) ## Flood three servers that use io-threads, each for FLOOD_SECONDS (60) alone and in a cluster

flood-on-%: test-needs
	server=$$(scripts/server-path.sh $*) && HOLDFAST_SERVER=$$server \
		HOLDFAST_FLOOD_SECONDS=$(FLOOD_SECONDS) $(CARGO_TEST) --test topology flood::

test-with-%: test-needs
	HOLDFAST_SERVER_ARGS="$(or $(ARGS_FOR_$*),$(error There is no variant $*))" $(SERVER_SUITES)

memcheck: test-needs ## Run the single-server suite under valgrind
	@scripts/need-command.sh valgrind valgrind
	scripts/memcheck.sh "$(TARGET_DIR)/memcheck" $(CARGO_TEST) --test module -- --test-threads 4

test-scripts: server module ## Test make run, make demo and the other scripts
	@scripts/need-command.sh bats bats
	bats scripts/tests

test-programs: toolchain
	$(CARGO_TEST) --no-run
	$(CARGO_BUILD) --lib --bins --test '*'

test-needs: toolchain server module
	@scripts/need.sh openssl bsdutils

lint: lint-rust lint-shell ## Run every formatter's check, linter and type checker

lint-rust: toolchain
	cargo fmt --all --check
	$(CLIPPY) --all-targets -- -D warnings
	@# That leaves out the suites that run only when named.
	$(CLIPPY) --test '*' -- -D warnings

lint-shell:
	@scripts/need-command.sh shellcheck shellcheck
	git ls-files -z '*.sh' '*.bash' '*.bats' .ci/run | xargs -0 shellcheck
