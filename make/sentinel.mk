# A local group to try majority mode on.

.PHONY: run-sentinel

run-sentinel: server module ## Start three nodes in majority mode and three Sentinels on loopback (from PORT=7100)
	@scripts/run-sentinel.sh
