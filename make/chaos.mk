CHAOS = "$(TARGET_DIR)/debug/holdfast-chaos" $(foreach name,$(DRIVERS),--driver "$(call driver,$(name))")

# Sets the shell's arguments to the paths of the servers.
CHAOS_SERVERS = set -e; set --; \
	for name in $(MATRIX); do server=$$(scripts/server-path.sh $$name); set -- "$$@" "$$server"; done

.PHONY: chaos chaos-majority chaos-short chaos-tool

chaos: module chaos-tool ## Inject faults into Sentinel and Cluster on three servers, and check the history
	@$(CHAOS_SERVERS); $(CHAOS) long "$$@"; $(CHAOS) majority "$$@"

chaos-majority: module chaos-tool ## The part of that for majority mode, where faults overlap
	@$(CHAOS_SERVERS); $(CHAOS) majority "$$@"

chaos-short: module server chaos-tool ## Each kind of fault once, on one server
	@$(CHAOS) short
	@$(CHAOS) short-majority

chaos-tool: drivers
	$(CARGO_BUILD) --bin holdfast-chaos
