# The benchmarks. BENCH takes sections and options: make bench BENCH='uncontended --rounds 15'

BENCH ?=
BENCH_RUN := cargo run --locked --release --package holdfast-bench
PEER_PATHS := PATH="$$PATH:$$(printf '%s:' /usr/lib/postgresql/*/bin)/usr/bin" \
	CLASSPATH="$${CLASSPATH:-/usr/share/java/zookeeper.jar}"

.PHONY: bench bench-peers bench-docs bench-needs floor lint-bench

bench: floor server module ## Measure CPU, memory and contention beside other Redis locks
	$(BENCH_RUN) -- $(BENCH)

bench-peers: bench-needs ## Measure contention, recovery and majority mode beside PostgreSQL, etcd and ZooKeeper
	$(PEER_PATHS) $(BENCH_RUN) --features peers -- $(or $(BENCH),contention recovery majority)

bench-docs: bench-needs ## Measure everything on three servers, and rewrite docs/performance.md
	set -e; set --; \
	for name in $(MATRIX); do server=$$(scripts/server-path.sh $$name); set -- "$$@" --server "$$server"; done; \
	$(PEER_PATHS) $(BENCH_RUN) --features peers -- "$$@" --against "$$(scripts/last-release.sh)" \
		--update docs/performance.md $(BENCH)

floor: toolchain
	cargo build --locked --release --package holdfast-floor

bench-needs: floor server module
	@scripts/need.sh postgresql etcd-server libzookeeper-java default-jre-headless

lint-bench: lint-rust
