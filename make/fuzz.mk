FUZZ_SECONDS ?= 600
SOAK_SECONDS ?= 600
FUZZERS := fuzz-arguments fuzz-records fuzz-snapshots

.PHONY: fuzz $(FUZZERS) cargo-fuzz soak lint-fuzz

fuzz: $(FUZZERS) ## Fuzz each parser for FUZZ_SECONDS (600)

# The parsers have no unsafe code, so they need no sanitizer, and so no nightly compiler.
$(FUZZERS): fuzz-%: cargo-fuzz
	cargo fuzz run --sanitizer none --debug-assertions $* -- -dict=fuzz/keywords.dict \
		-max_total_time=$(FUZZ_SECONDS) -timeout=10 -malloc_limit_mb=64 -print_final_stats=1

cargo-fuzz:
	@scripts/need-command.sh c++ g++
	@command -v cargo-fuzz >/dev/null || { echo "Installing cargo-fuzz."; cargo install --locked cargo-fuzz; }

soak: ## Run the simulation on fresh seeds for SOAK_SECONDS (600)
	HOLDFAST_SOAK_SECONDS=$(SOAK_SECONDS) CARGO_PROFILE_RELEASE_DEBUG_ASSERTIONS=true \
		cargo test --release -p holdfast-core --test simulation -- --nocapture

lint: lint-fuzz
lint-fuzz:
	cargo fmt --check --manifest-path fuzz/Cargo.toml
