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

.PHONY: maven test-java format-java java-driver jars

maven:
	@scripts/need-command.sh javac default-jdk-headless
	@scripts/need-command.sh mvn maven

test-java: testbed maven ## Check the Java client's format, lint it and test it
	@scripts/need-command.sh openssl openssl
	$(MVN_WITH_NEW_JAVA) --activate-profiles lint test

format-java: maven
	$(MVN) --quiet spotless:apply

java-driver: $(JAVA_DRIVER_DIR)/classes.jsa

$(JAVA_DRIVER_DIR)/classes.jsa: $(JAVA_DRIVER_SOURCES) | testbed maven
	rm -rf "$(JAVA_DRIVER_DIR)"
	$(MVN) --quiet --projects driver --also-make -Dmaven.test.skip package \
		dependency:copy-dependencies -DincludeScope=runtime -DoutputDirectory="$(JAVA_DRIVER_DIR)/jars"
	cp clients/java/driver/target/holdfast-driver-*.jar "$(JAVA_DRIVER_DIR)/jars"
	$(JAVA_DRIVER_VM) -XX:ArchiveClassesAtExit="$@" io.holdfast.driver.Rehearsal >/dev/null

package: jars
jars: maven ## Build the Java client's jars, with sources and Javadoc, as a Maven repository in dist/maven
	rm -rf dist/maven
	$(MVN) --quiet --activate-profiles dist deploy
