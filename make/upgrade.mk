.PHONY: test-upgrade

test-upgrade: test-needs ## Upgrade from the last release and roll back, by RDB, AOF and replication
	@scripts/need-command.sh git git
	@scripts/last-release.sh >/dev/null
	$(CARGO_TEST) --test upgrade
