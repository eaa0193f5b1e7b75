# Building and checking the clients, the recipes and the manual's examples.

VENV := $(TARGET_DIR)/venv
# The tests mostly wait, so there are more workers than cores.
PYTEST := "$(VENV)/bin/python" -m pytest -q -p no:cacheprovider --dist worksteal -n
MYPY := "$(VENV)/bin/mypy" --strict --cache-dir "$(TARGET_DIR)/mypy"
# The oldest redis-py that pyproject.toml allows. It is put ahead of the newest on the path.
OLDEST_REDIS_PY := 5.2.0
OLDEST_REDIS_PY_DIR := $(TARGET_DIR)/redis-py-$(OLDEST_REDIS_PY)
# The tests that bear on a library's connections, errors and Lock.
LIBRARY_TESTS := $(addprefix clients/python/tests/test_,locking.py ephemeral.py topologies.py connections.py)

# Their profiles choose other versions of the libraries. The oldest include Spring Boot 3.
LIBRARY_MODULES := tests,spring-boot-tests
MVN := mvn --batch-mode --no-transfer-progress --file clients/java/pom.xml
# The first compiles a module of clients/java, and the second then gives all that it runs on.
build-java-module = $(MVN) --quiet --projects $1 --also-make compile dependency:build-classpath \
	-DincludeScope=compile -Dmdep.outputFile=target/libraries
java-classpath = $(CURDIR)/clients/java/$1/target/classes:$$(cat clients/java/$1/target/libraries)

# The Java driver's jars, which include the client and its libraries, and an archive of its classes that makes it start quickly.
JAVA_JARS := $(TARGET_DIR)/java-driver/jars
JAVA_DRIVER := $(JAVA_JARS)/driver.jar
JAVA_ARCHIVE := $(TARGET_DIR)/java-driver/classes.jsa
JAVA_VM := java -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData -Xlog:disable \
	-Dio.lettuce.core.jfr=false -cp '$(JAVA_JARS)/*'
JAVA_DRIVER_SOURCES := clients/java/pom.xml \
	$(shell find $(addprefix clients/java/,core lettuce jedis testing driver) -name target -prune -o -type f -print)

DRIVERS ?= rust-blocking rust-tokio python-threads python-asyncio python-gevent java-lettuce java-jedis go node-ioredis node-redis
DRIVER_FOR_rust = '$(TARGET_DIR)/debug/holdfast-driver'
DRIVER_FOR_python = '$(VENV)/bin/python' clients/python/conformance/driver.py
DRIVER_FOR_java = $(JAVA_VM) -XX:SharedArchiveFile='$(JAVA_ARCHIVE)' io.holdfast.driver.Main
driver = $(DRIVER_FOR_$(firstword $(subst -, ,$1))) $(lastword $(subst -, ,$1))
# Go and Node have none of the optional features. Go's own tests step its clock, which the suite cannot.
left-out = $(if $(filter go node-%,$1),--skip optional::) $(if $(filter go,$1),--skip clocks::)

.PHONY: test-clients test-python test-java test-manual conformance lint-python lint-java jars java-jars drivers venv maven

test-clients: test-java test-python test-go test-node test-manual ## Test the Java, Python, Go and Node clients, the recipes and the manual

test-python: testbed venv $(OLDEST_REDIS_PY_DIR)
	$(PYTEST) 8 clients/python
	PYTHONPATH="$(OLDEST_REDIS_PY_DIR)" $(PYTEST) 6 $(LIBRARY_TESTS) \
		$(addprefix clients/python/tests/test_,compat.py errors.py tasks.py)
	$(PYTEST) 6 --library valkey $(LIBRARY_TESTS)

test-java: testbed maven
	@scripts/need-command.sh openssl openssl
	java=$$(scripts/java-path.sh) && $(MVN) -Dtested.java="$$java" test $(if $(LIBRARIES), \
		--projects $(LIBRARY_MODULES) --also-make --activate-profiles $(LIBRARIES)-libraries,--threads 2 --activate-profiles lint)

test-manual: testbed drivers java-jars
	JAVA_JARS="$(JAVA_JARS)/*" $(PYTEST) 4 tests/recipes
	$(CARGO_BUILD) --bin holdfast
	PATH="$(TARGET_DIR)/debug:$$PATH" $(PYTEST) 4 tests/manual
	HOLDFAST_DRIVERS="$(foreach name,$(DRIVERS),$(call driver,$(name));)" $(CARGO_TEST) --test setups

# Nearly all of a scenario's time is spent waiting.
conformance: server module drivers ## Hold each client to the contract, on three servers
	$(call on-each-server,$(foreach name,$(DRIVERS),HOLDFAST_DRIVER="$(call driver,$(name))" \
		$(CARGO_TEST) --test conformance -- --test-threads 16 $(call left-out,$(name)) $(ONLY);) true)

lint-python: venv
	"$(VENV)/bin/ruff" check --no-cache
	git ls-files -z '*.py' | xargs -0 "$(VENV)/bin/ruff" format --no-cache --check
	$(MYPY) --config-file clients/python/pyproject.toml $(addprefix clients/python/,src conformance benchmark)
	$(MYPY) examples/python

# `make test-java` lints the client as it compiles it.
lint-java: java-jars
	javac -Xlint:all,-classfile,-path -Werror -cp "$(JAVA_JARS)/*" -d "$(TARGET_DIR)/java" \
		examples/java/*.java tests/recipes/java/*.java
	@scripts/need-command.sh checkstyle checkstyle
	@# Google's rules are all warnings, which leave checkstyle's exit code at 0.
	report=$$(checkstyle -c /google_checks.xml examples/java examples/spring-boot/src tests/recipes/java) && \
		! echo "$$report" | grep WARN

jars: maven
	rm -rf dist/maven
	$(MVN) --quiet --activate-profiles dist deploy

drivers: toolchain venv $(if $(filter java-%,$(DRIVERS)),$(JAVA_ARCHIVE)) \
	$(if $(filter go,$(DRIVERS)),go-driver) $(if $(filter node-%,$(DRIVERS)),node-driver)
	$(CARGO_BUILD) --bin holdfast-driver --bin holdfast-chaos

venv:
	@clients/python/venv.sh "$(VENV)"

maven:
	@scripts/need-command.sh javac default-jdk-headless
	@scripts/need-command.sh mvn maven

$(OLDEST_REDIS_PY_DIR): | venv
	"$(VENV)/bin/python" -m pip install --quiet --disable-pip-version-check --no-deps --target "$@" redis==$(OLDEST_REDIS_PY)

java-jars: $(JAVA_DRIVER)

$(JAVA_DRIVER): $(JAVA_DRIVER_SOURCES) | maven
	rm -rf "$(JAVA_JARS)"
	$(MVN) --quiet --projects driver --also-make -Dmaven.test.skip package \
		dependency:copy-dependencies -DincludeScope=runtime -DoutputDirectory="$(JAVA_JARS)"
	version=$$(sed -n 's/^version=//p' clients/java/driver/target/maven-archiver/pom.properties) && \
		cp "clients/java/driver/target/holdfast-driver-$$version.jar" "$@"

$(JAVA_ARCHIVE): $(JAVA_DRIVER) | testbed
	$(JAVA_VM) -XX:ArchiveClassesAtExit="$@" io.holdfast.driver.Rehearsal >/dev/null
