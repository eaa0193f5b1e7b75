# Building and checking the Go client. clients/go/tests is a second module, with all that users do not need.

GO_MODULES := clients/go clients/go/tests
GO_DRIVER := $(TARGET_DIR)/go/driver
# A data race ends the driver, and so fails the scenario.
DRIVER_FOR_go = env GORACE=halt_on_error=1 '$(GO_DRIVER)'
STATICCHECK := $(TARGET_DIR)/go/staticcheck

.PHONY: test-go lint-go package-go go-driver go-toolchain

# The tests mostly wait, so more run at once than there are cores.
test-go: testbed go-toolchain
	@scripts/need-command.sh openssl openssl
	set -e; for module in $(GO_MODULES); do go -C $$module test -race -count 1 -parallel 8 .; done

# With -race, they reuse what the tests have compiled.
lint-go: go-toolchain $(STATICCHECK)
	! gofmt -l clients/go | grep .
	set -e; for module in $(GO_MODULES); do \
		(cd $$module; go mod tidy -diff; go vet -race ./...; GOFLAGS="$$GOFLAGS -race" "$(STATICCHECK)" ./...); done

package-go:
	@scripts/need-command.sh zip zip
	clients/go/package.sh dist/go

go-driver: go-toolchain
	go -C clients/go/tests build -race -o "$(GO_DRIVER)" ./driver

# The race detector needs a C compiler. From 1.21, Go fetches the release that go.mod names.
go-toolchain:
	@scripts/need-command.sh gcc gcc
	@scripts/need-command.sh go golang-go
	@cd clients/go && go list -m >/dev/null || { echo "The Go client needs Go 1.26. Install it from go.dev." >&2; exit 1; }

$(STATICCHECK): clients/go/tests/go.mod | go-toolchain
	go -C clients/go/tests build -o "$@" honnef.co/go/tools/cmd/staticcheck
