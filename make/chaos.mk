CHAOS := "$(TARGET_DIR)/debug/holdfast-chaos"

.PHONY: chaos chaos-short chaos-tool

chaos: module chaos-tool ## Inject faults into Sentinel and Cluster on three servers, and check the history
	@redis7=$$(scripts/server-path.sh redis-7.0) && \
	redis8=$$(scripts/server-path.sh redis-8.8) && \
	valkey=$$(scripts/server-path.sh valkey-9.1) && \
	$(CHAOS) long "$$redis7" "$$redis8" "$$valkey"

chaos-short: module server chaos-tool ## The same with each kind of fault once, on one server
	@$(CHAOS) short

chaos-tool: toolchain
	cargo build --locked --workspace --bin holdfast-chaos
