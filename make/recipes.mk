# The recipes in examples/, each run for real and checked by its language's own tools.

RECIPES_JAVA := examples/java/*.java tests/recipes/java/*.java
RECIPES_PYTHON := examples/python tests/recipes
NODE_MODULES := examples/node/node_modules/.package-lock.json

.PHONY: test-recipes lint-recipes recipe-needs

recipe-needs: venv $(NODE_MODULES)
	@scripts/need-command.sh javac default-jdk-headless

$(NODE_MODULES): examples/node/package-lock.json
	@scripts/need-command.sh npm npm
	cd examples/node && npm ci --no-audit --no-fund --ignore-scripts

test-recipes: testbed recipe-needs ## Run the shell, Node, Python and Java recipes
	@scripts/need-command.sh redis-cli redis-tools
	$(PYTEST) 4 tests/recipes

lint: lint-recipes
lint-recipes: recipe-needs ## Lint and type-check the recipes and their tests
	@scripts/need-command.sh shellcheck shellcheck
	@scripts/need-command.sh checkstyle checkstyle
	shellcheck examples/shell/*.sh
	cd examples/node && npm run --silent lint
	"$(VENV)/bin/ruff" check --no-cache $(RECIPES_PYTHON)
	"$(VENV)/bin/ruff" format --no-cache --check $(RECIPES_PYTHON)
	"$(VENV)/bin/mypy" --strict --cache-dir "$(TARGET_DIR)/mypy" examples/python
	javac -Xlint:all -Werror -d "$(TARGET_DIR)/java" $(RECIPES_JAVA)
	@# Google's rules are all warnings, which leave checkstyle's exit code at 0.
	report=$$(checkstyle -c /google_checks.xml $(RECIPES_JAVA)) && ! echo "$$report" | grep WARN
