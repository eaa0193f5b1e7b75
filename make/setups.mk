# The set-ups in deploy/.

COMPOSE := $(TARGET_DIR)/compose/bin/docker-compose

.PHONY: test-setups test-docker measure-setups

test-setups: server module drivers ## Use each client and the holdfast command, with their defaults, on each set-up
	HOLDFAST_DRIVERS="$(foreach name,$(DRIVERS),$(call driver,$(name));)" $(CARGO_TEST) --test setups

measure-setups: server module chaos-tool ## Time the faults of docs/setups.md, on three servers
	@$(CHAOS_SERVERS); $(CHAOS) outages "$$@"

test-docker: server module $(COMPOSE) ## Run the Dockerfile's and the Compose file's commands on loopback, without Docker
	@scripts/need-command.sh bats bats
	@scripts/need-command.sh jq jq
	COMPOSE="$(COMPOSE)" bats packaging/docker.bats

$(COMPOSE):
	micromamba create --yes --quiet --prefix "$(TARGET_DIR)/compose" --override-channels --channel conda-forge docker-compose=5
