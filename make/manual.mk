# The manual's examples and links.

.PHONY: test-manual lint-manual

test-manual: testbed venv java-driver node-modules ## Run the manual's examples, and follow its links
	$(CARGO_BUILD) --bin holdfast
	PATH="$(TARGET_DIR)/debug:$$PATH" JAVA_JARS="$(JAVA_DRIVER_DIR)/jars/*" $(PYTEST) 4 tests/manual

lint: lint-manual
lint-manual: venv
	"$(VENV)/bin/ruff" check --no-cache tests/manual
	"$(VENV)/bin/ruff" format --no-cache --check tests/manual
