# The Python client. Its tools live in a virtual environment under the target directory.

VENV := $(TARGET_DIR)/venv
# The tests mostly wait, so there are more workers than cores.
PYTEST := "$(VENV)/bin/python" -m pytest -q -p no:cacheprovider --dist worksteal -n

.PHONY: venv test-python lint-python wheel

venv:
	@clients/python/venv.sh "$(VENV)"

test-python: server module venv ## Test the Python client on a server, Sentinel and Cluster
	$(PYTEST) 8 clients/python

lint: lint-python
lint-python: venv ## Run ruff and mypy on the Python client
	"$(VENV)/bin/ruff" check --no-cache clients/python
	"$(VENV)/bin/ruff" format --no-cache --check clients/python
	"$(VENV)/bin/mypy" --strict --cache-dir "$(TARGET_DIR)/mypy" clients/python/src

wheel: venv ## Build the Python client's wheel into dist/
	"$(VENV)/bin/python" -m build --wheel --outdir dist clients/python
