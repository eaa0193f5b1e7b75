# What the Java adapters have besides `make test-java`. BENCH takes properties: make bench-java BENCH=-Drounds=9

.PHONY: test-spring-boot bench-java lint-spring-boot

test-spring-boot: jars testbed venv ## Run three copies of examples/spring-boot, built from the packaged jars, through a failover
	MAVEN_CACHE="$(TARGET_DIR)/spring-boot-maven" $(PYTEST) 0 tests/spring_boot

bench-java: testbed maven ## Measure the Java client's RLock beside Redisson's lock and fair lock
	$(call build-java-module,benchmark)
	java -cp "$(call java-classpath,benchmark)" $(BENCH) io.holdfast.benchmark.Benchmark

lint: lint-spring-boot
lint-spring-boot: venv
	"$(VENV)/bin/ruff" check --no-cache tests/spring_boot
	"$(VENV)/bin/ruff" format --no-cache --check tests/spring_boot
	$(call checkstyle,examples/spring-boot/src)

# The first compiles a module of clients/java, and the second then gives all that it runs on.
build-java-module = $(MVN) --quiet --projects $1 --also-make compile dependency:build-classpath \
	-DincludeScope=compile -Dmdep.outputFile=target/libraries
java-classpath = $(CURDIR)/clients/java/$1/target/classes:$$(cat clients/java/$1/target/libraries)

# Google's rules are all warnings, which leave checkstyle's exit code at 0.
checkstyle = scripts/need-command.sh checkstyle checkstyle && \
	report=$$(checkstyle -c /google_checks.xml $1) && ! echo "$$report" | grep WARN
