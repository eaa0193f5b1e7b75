# `make help` lists the main targets, and docs/dev/development.md the others.
# Each installs what it needs, and says so first.

.DEFAULT_GOAL := help

PREFIX ?= /usr/local

absolute = $(if $(filter /%,$(firstword $1)),$1,$(CURDIR)/$1)

TARGET_DIR := $(call absolute,$(or $(CARGO_TARGET_DIR),target))
BUILT_MODULE := $(TARGET_DIR)/release/libholdfast.so
MODULE := $(call absolute,$(or $(HOLDFAST_MODULE),$(BUILT_MODULE)))
override HOLDFAST_MODULE := $(MODULE)
export HOLDFAST_MODULE

.PHONY: help run run-sentinel run-cluster demo build install uninstall package package-musl package-arm64 module server toolchain

help:
	@awk -F ':.*## ' '/^## / { print substr($$0, 4) } /^[a-z-]+:.*## / { printf "  %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)
	@echo "docs/dev/development.md has the others."

## Try it, on loopback

run: server module ## Start a server with the module (PORT=6379)
	@scripts/run.sh

run-sentinel: server module ## Start three nodes and three Sentinels (from PORT=7100)
	@scripts/run-sentinel.sh

run-cluster: server module ## Start three primaries and three replicas (from PORT=7000)
	@scripts/run-cluster.sh

demo: server module ## Show two clients contending, a lease lapsing and a stale token refused
	@scripts/demo.sh

## Install it

build: module toolchain ## Build the module and the holdfast command
	cargo build --release --locked --package holdfast-cli

install package: export HOLDFAST_TOOL := $(TARGET_DIR)/release/holdfast
install uninstall: export PREFIX := $(PREFIX)

# Under sudo, cargo is seldom on the PATH, and would leave root's files in the checkout.
install: $(if $(SUDO_USER),,build) ## Install both (PREFIX=/usr/local, DESTDIR=); with sudo, make build first
	@scripts/packaging/install.sh

uninstall: ## Remove what make install put there
	@cd "$$DESTDIR$$PREFIX" && rm -rfv bin/holdfast lib/holdfast share/holdfast share/doc/holdfast

package: build jars venv package-go package-node ## Make a tarball, a .deb and each client's package in dist/
	"$(VENV)/bin/python" -m build --wheel --outdir dist clients/python
	@scripts/packaging/package.sh

MUSL_BIN := $(TARGET_DIR)/musl/bin
ARM64_BIN := $(TARGET_DIR)/arm64/bin

# Usage: $(call tarball,DIRECTORY,PLATFORM)
tarball = HOLDFAST_MODULE="$1/libholdfast.so" HOLDFAST_TOOL="$1/holdfast" scripts/packaging/package.sh $2

package-musl: toolchain
	scripts/packaging/build-musl.sh "$(TARGET_DIR)/musl"
	@$(call tarball,$(MUSL_BIN),$$(uname -m)-musl)

package-arm64: toolchain
	scripts/packaging/build-arm64.sh "$(TARGET_DIR)/arm64"
	@$(call tarball,$(ARM64_BIN),aarch64)

module:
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

include $(addprefix scripts/make/,server.mk clients.mk go.mk node.mk measure.mk)
