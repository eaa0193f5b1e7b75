# The recipes in examples/, each run for real and checked by its language's own tools.

RECIPES_PYTHON := examples/python tests/recipes
JAVAC_RECIPE = javac -Xlint:all,-classfile,-path -Werror -cp "$(call java-classpath,jedis)" -d "$(TARGET_DIR)/java" \
	tests/recipes/java/RedisLockCheck.java
NODE_MODULES := examples/node/node_modules/.package-lock.json

.PHONY: test-recipes lint-recipes recipe-needs node-modules

recipe-needs: venv node-modules maven
	$(call build-java-module,jedis)

node-modules: $(NODE_MODULES)

$(NODE_MODULES): examples/node/package-lock.json
	@scripts/need-command.sh npm npm
	cd examples/node && npm ci --no-audit --no-fund --ignore-scripts

test-recipes: testbed recipe-needs ## Run the shell, Node, Python and Java recipes
	@scripts/need-command.sh redis-cli redis-tools
	RECIPE_CLASSPATH="$(call java-classpath,jedis)" $(PYTEST) 4 tests/recipes

lint: lint-recipes
lint-recipes: recipe-needs ## Lint and type-check the recipes and their tests
	@scripts/need-command.sh shellcheck shellcheck
	shellcheck examples/shell/*.sh
	cd examples/node && npm run --silent lint
	"$(VENV)/bin/ruff" check --no-cache $(RECIPES_PYTHON)
	"$(VENV)/bin/ruff" format --no-cache --check $(RECIPES_PYTHON)
	"$(VENV)/bin/mypy" --strict --cache-dir "$(TARGET_DIR)/mypy" examples/python
	$(JAVAC_RECIPE) examples/java/RedisLock.java tests/recipes/java/plain/Main.java
	$(JAVAC_RECIPE) examples/java/client/RedisLock.java tests/recipes/java/client/Main.java
	$(call checkstyle,examples/java tests/recipes/java)
