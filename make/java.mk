# The Java client.

MVN := mvn --batch-mode --no-transfer-progress --file clients/java/pom.xml
MVN_WITH_NEW_JAVA := java=$$(scripts/java-path.sh) && $(MVN) -Dtested.java="$$java"

# The driver's jars, and an archive of its classes that makes it start quickly.
JAVA_DRIVER_DIR := $(TARGET_DIR)/java-driver
JAVA_DRIVER_VM := java -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData -Xlog:disable \
	-Dio.lettuce.core.jfr=false -cp '$(JAVA_DRIVER_DIR)/jars/*'
JAVA_DRIVER := $(JAVA_DRIVER_VM) -XX:SharedArchiveFile='$(JAVA_DRIVER_DIR)/classes.jsa' io.holdfast.driver.Main
JAVA_DRIVER_SOURCES := clients/java/pom.xml \
	$(shell find $(addprefix clients/java/,core lettuce jedis testing driver) -name target -prune -o -type f -print)

.PHONY: maven java-test-needs test-java test-java-libraries bench-java-overhead format-java java-driver jars

maven:
	@scripts/need-command.sh javac default-jdk-headless
	@scripts/need-command.sh mvn maven

test-java: java-test-needs ## Check the Java client's format, lint it and test it
	$(MVN_WITH_NEW_JAVA) --threads 2 --activate-profiles lint test

test-java-libraries: java-test-needs ## Test it on the oldest and the newest Lettuce, Jedis and Spring Data
	$(MVN_WITH_NEW_JAVA) --projects tests --also-make --activate-profiles oldest-libraries test
	$(MVN_WITH_NEW_JAVA) --projects tests --also-make --activate-profiles newest-libraries test

java-test-needs: testbed maven
	@scripts/need-command.sh openssl openssl

format-java: maven
	$(MVN) --quiet spotless:apply

java-driver: $(JAVA_DRIVER_DIR)/classes.jsa

$(JAVA_DRIVER_DIR)/classes.jsa: $(JAVA_DRIVER_SOURCES) | testbed maven
	rm -rf "$(JAVA_DRIVER_DIR)"
	$(MVN) --quiet --projects driver --also-make -Dmaven.test.skip package \
		dependency:copy-dependencies -DincludeScope=runtime -DoutputDirectory="$(JAVA_DRIVER_DIR)/jars"
	cp clients/java/driver/target/holdfast-driver-*.jar "$(JAVA_DRIVER_DIR)/jars"
	$(JAVA_DRIVER_VM) -XX:ArchiveClassesAtExit="$@" io.holdfast.driver.Rehearsal >/dev/null

bench-java-overhead: testbed maven ## Measure the Java client beside the same commands on bare Lettuce and Jedis
	$(call build-java-module,benchmark)
	java -cp "$(call java-classpath,benchmark)" io.holdfast.benchmark.Overhead

jars: maven ## Build the Java client's jars, with sources and Javadoc, as a Maven repository in dist/maven
	rm -rf dist/maven
	$(MVN) --quiet --activate-profiles dist deploy
