# The exporter's script, the alerts and the dashboard in deploy/monitoring.

.PHONY: test-monitoring lint-monitoring

# Each test mostly waits for its own Prometheus, so all run at once. One needs the debug module.
test-monitoring: test-needs ## Fire each alert with a real fault, and run the dashboard's queries
	@scripts/need.sh prometheus prometheus-redis-exporter
	promtool check config deploy/monitoring/prometheus.yml
	promtool test rules tests/monitoring/rules.yml
	$(CARGO_BUILD) --lib
	$(CARGO_TEST) --test monitoring -- --test-threads 24

lint: lint-monitoring
lint-monitoring:
	@scripts/need-command.sh luacheck lua-check
	luacheck --quiet --no-color --std lua51 --read-globals redis -- deploy/monitoring/holdfast.lua
