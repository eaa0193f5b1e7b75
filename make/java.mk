# The Java client.

MVN := mvn --batch-mode --no-transfer-progress --file clients/java/pom.xml

.PHONY: maven test-java format-java

maven:
	@scripts/need-command.sh javac default-jdk-headless
	@scripts/need-command.sh mvn maven

test-java: testbed maven ## Check the Java client's format, lint it and test it
	$(MVN) --activate-profiles lint test

format-java: maven
	$(MVN) --quiet spotless:apply
