# The testkit as a program, which starts the servers of the tests that are not written in Rust.

export HOLDFAST_TESTBED ?= $(TARGET_DIR)/debug/holdfast-testbed

.PHONY: testbed

testbed: toolchain server module
	$(CARGO_BUILD) --bin holdfast-testbed
