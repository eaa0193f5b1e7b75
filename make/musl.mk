# The module and the command for musl, Alpine's C library.

MUSL_BIN := $(TARGET_DIR)/musl/bin

.PHONY: package-musl test-musl

package-musl: toolchain ## Make a tarball for Alpine in dist/
	packaging/build-musl.sh "$(TARGET_DIR)/musl"
	@HOLDFAST_MODULE="$(MUSL_BIN)/libholdfast.so" HOLDFAST_TOOL="$(MUSL_BIN)/holdfast" packaging/package.sh musl

test-musl: package-musl ## Take a lock with that tarball, and run the single-server suite, on a Redis built for musl
	@scripts/need-command.sh bats bats
	export HOLDFAST_SERVER && HOLDFAST_SERVER=$$(scripts/server-path.sh redis-musl) && bats packaging/musl.bats && \
		HOLDFAST_MODULE="$(MUSL_BIN)/libholdfast.so" $(CARGO_TEST) --test module
