# The Python client. Its tools live in a virtual environment under the target directory.

VENV := $(TARGET_DIR)/venv
# The tests mostly wait, so there are more workers than cores.
PYTEST := "$(VENV)/bin/python" -m pytest -q -p no:cacheprovider --dist worksteal -n
# The oldest redis-py that pyproject.toml allows. It is put ahead of the newest on the path.
OLDEST_REDIS_PY := 5.2.0
OLDEST_REDIS_PY_DIR := $(TARGET_DIR)/redis-py-$(OLDEST_REDIS_PY)
# The tests that bear on a library's connections, errors and Lock.
LIBRARY_TESTS := $(addprefix clients/python/tests/test_,locking.py ephemeral.py topologies.py)

.PHONY: venv test-python lint-python bench-python mutate-python wheel

venv:
	@clients/python/venv.sh "$(VENV)"

$(OLDEST_REDIS_PY_DIR): | venv
	"$(VENV)/bin/python" -m pip install --quiet --disable-pip-version-check --no-deps --target "$@" redis==$(OLDEST_REDIS_PY)

test-python: testbed venv $(OLDEST_REDIS_PY_DIR) ## Test the Python client on the newest and oldest redis-py, and on valkey-py
	$(PYTEST) 8 clients/python
	PYTHONPATH="$(OLDEST_REDIS_PY_DIR)" $(PYTEST) 6 $(LIBRARY_TESTS) \
		$(addprefix clients/python/tests/test_,compat.py errors.py tasks.py)
	$(PYTEST) 6 --library valkey $(LIBRARY_TESTS)

bench-python: testbed venv ## Measure the Python client beside redis-py's Lock, and update docs/performance.md
	"$(VENV)/bin/python" clients/python/benchmark/benchmark.py docs/performance.md

mutate-python: server module venv ## Break each rule in a copy of the Python client, and see a scenario fail
	"$(VENV)/bin/python" clients/python/conformance/mutate.py cargo test --locked --workspace --test conformance --

lint: lint-python
lint-python: venv ## Run ruff and mypy on the Python client
	"$(VENV)/bin/ruff" check --no-cache clients/python
	"$(VENV)/bin/ruff" format --no-cache --check clients/python
	"$(VENV)/bin/mypy" --strict --config-file clients/python/pyproject.toml --cache-dir "$(TARGET_DIR)/mypy" \
		$(addprefix clients/python/,src conformance benchmark)

wheel: venv ## Build the Python client's wheel into dist/
	"$(VENV)/bin/python" -m build --wheel --outdir dist clients/python
