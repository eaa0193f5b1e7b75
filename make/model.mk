# The exhaustive model of majority mode. `make test` searches smaller bounds.

# Each is nodes-writes-disruptions. With -off, the nodes turn the mode on one by one.
MODEL_BOUNDS ?= 3-3-2 4-2-1 3-2-1-off

.PHONY: model

model: toolchain ## Search every state of a group in majority mode, within MODEL_BOUNDS
	cargo build --release --locked --package holdfast-model
	for bound in $(MODEL_BOUNDS); do \
		printf '%s: ' "$$bound"; \
		"$(TARGET_DIR)/release/holdfast-model" $$(echo "$$bound" | tr - ' ') || exit; \
	done
