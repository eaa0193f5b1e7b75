# Installing and packaging.

PREFIX ?= /usr/local
HOLDFAST_TOOL := $(TARGET_DIR)/release/holdfast

.PHONY: build install uninstall package test-packages

build: module toolchain ## Build the module and the holdfast command
	cargo build --release --locked --package holdfast-cli

install package: export HOLDFAST_TOOL := $(HOLDFAST_TOOL)
install uninstall: export PREFIX := $(PREFIX)

# Under sudo, cargo is seldom on the PATH, and would leave root's files in the checkout.
install: $(if $(SUDO_USER),,build) ## Install both (PREFIX=/usr/local, DESTDIR=); with sudo, make build first
	@packaging/install.sh

uninstall: ## Remove what make install put there
	@cd "$$DESTDIR$$PREFIX" && rm -rfv bin/holdfast lib/holdfast share/holdfast share/doc/holdfast

package: build wheel jars ## Make a tarball, a .deb, the Python wheel and the jars in dist/
	@packaging/package.sh

test-packages: package testbed ## Take a lock with each package, and with each install from git
	@scripts/need-command.sh bats bats
	@scripts/need.sh git python3-venv
	CARGO_TARGET_DIR="$(TARGET_DIR)/test-packages" bats packaging/packages.bats packaging/jars.bats
