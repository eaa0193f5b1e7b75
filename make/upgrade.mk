# Between the last release and this one.

.PHONY: test-upgrade rehearse-upgrade rehearse-upgrade-short last-release

test-upgrade: test-needs last-release ## Upgrade from the last release and roll back, by RDB, AOF and replication
	$(CARGO_TEST) --test upgrade --test last_release

rehearse-upgrade: server module chaos-tool last-release ## Follow docs/upgrading.md under load, on three servers, and time each step
	@$(CHAOS_SERVERS); $(CHAOS) upgrades "$$@"

rehearse-upgrade-short: server module chaos-tool last-release ## Forward and back again, on one server and untimed
	@$(CHAOS) short-upgrades

last-release: toolchain
	@scripts/need-command.sh git git
	@scripts/last-release.sh >/dev/null
