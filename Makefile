# `make help` lists the targets. Each installs what it needs, and says so first.

.DEFAULT_GOAL := help

absolute = $(if $(filter /%,$(firstword $1)),$1,$(CURDIR)/$1)

TARGET_DIR := $(call absolute,$(or $(CARGO_TARGET_DIR),target))
BUILT_MODULE := $(TARGET_DIR)/release/libholdfast.$(if $(filter Darwin,$(shell uname)),dylib,so)
MODULE := $(call absolute,$(or $(HOLDFAST_MODULE),$(BUILT_MODULE)))
override HOLDFAST_MODULE := $(MODULE)
export HOLDFAST_MODULE

.PHONY: help run run-cluster demo module server toolchain

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

run: server module ## Start a server with the module on loopback (PORT=6379)
	@scripts/run.sh

run-cluster: server module ## Start three primaries and three replicas on loopback (from PORT=7000)
	@scripts/run-cluster.sh

demo: server module ## Show two clients contending, a lease lapsing and a stale token refused
	@scripts/demo.sh

module: ## Build the module, unless HOLDFAST_MODULE names one
ifeq ($(MODULE),$(BUILT_MODULE))
	@scripts/need-toolchain.sh
	cargo build --release --locked --package holdfast
else
	@test -f "$$HOLDFAST_MODULE" || { echo "HOLDFAST_MODULE is not a file: $$HOLDFAST_MODULE" >&2; exit 1; }
endif

server:
	@scripts/need-server.sh

toolchain:
	@scripts/need-toolchain.sh

include make/*.mk
