# Building and checking the Node client.

NODE_DIR := clients/node
NODE_PACKAGES := $(NODE_DIR)/node_modules/.package-lock.json
NODE_BUILT := $(NODE_DIR)/dist/index.js
NPM := cd $(NODE_DIR) && npm

DRIVER_FOR_node = node $(NODE_DIR)/conformance/driver.mjs

.PHONY: test-node lint-node package-node node-driver

test-node: testbed $(NODE_BUILT)
	@scripts/need-command.sh openssl openssl
	@# The tests mostly wait, so several files run at once.
	cd $(NODE_DIR) && node --test --test-concurrency=3 tests/*.test.mjs

# The build is the type check.
lint-node: $(NODE_BUILT)
	cd $(NODE_DIR) && node_modules/.bin/eslint --max-warnings 0 .

package-node: $(NODE_PACKAGES)
	rm -rf $(NODE_DIR)/dist
	mkdir -p dist
	$(NPM) pack --silent --pack-destination "$(CURDIR)/dist"

node-driver: $(NODE_BUILT)

$(NODE_BUILT): $(NODE_PACKAGES) $(NODE_DIR)/tsconfig.json $(shell find $(NODE_DIR)/src -type f)
	cd $(NODE_DIR) && node_modules/.bin/tsc --noEmitOnError

$(NODE_PACKAGES): $(NODE_DIR)/package-lock.json
	@scripts/need-command.sh npm npm
	@node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)' || \
		{ echo "Install Node 20 or later, then try again." >&2; exit 1; }
	$(NPM) ci --no-audit --no-fund --ignore-scripts
