#!/usr/bin/env bats
# A Maven project outside the checkout takes a lock with the jars in dist/maven.

source "$BATS_TEST_DIRNAME/../scripts/helpers.bash"

# Usage: write_pom TRANSPORT LIBRARY-GROUP LIBRARY VERSION
# The rest of it is the manual's.
write_pom() {
    {
        echo '<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>a</artifactId><version>1</version>'
        sed -e '1,/^```xml/d' -e '/<\/dependency>/q' "$project/docs/java.md" |
            sed -e "s|/path/to/holdfast|$project|" -e "s|holdfast-spring-boot-starter|$1|"
        echo "<dependency><groupId>$2</groupId><artifactId>$3</artifactId><version>$4</version></dependency></dependencies>"
        echo '</project>'
    } >pom.xml
}

# Usage: assert_takes_a_lock_with TRANSPORT-CLASS
assert_takes_a_lock_with() {
    # Maven would prefer the copies that it kept from an earlier build of this version.
    local cache=${CARGO_TARGET_DIR:-$PWD}/maven
    rm -rf "$cache/io/holdfast"
    mvn --batch-mode --quiet -Dmaven.repo.local="$cache" -Dmdep.outputFile=classpath \
        org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath
    cat >Main.java <<EOF
class Main {
  public static void main(String[] arguments) throws Exception {
    try (var holdfast = io.holdfast.Holdfast.create($1.ofUrl(arguments[0]))) {
      var grant = holdfast.lock("job").acquire();
      System.out.println(grant.token());
      grant.releaseAfter(java.time.Duration.ofHours(1));
    }
  }
}
EOF
    start_testbed_server '{"op":"server"}'
    run -0 --separate-stderr java -cp "$(<classpath)" Main.java "redis://127.0.0.1:$PORT"
    redis-cli -p "$PORT" LOCK.INFO job | grep -qx "${output:?}"
}

@test "the jars take a lock on Lettuce, and bring in no Jedis" {
    write_pom holdfast-lettuce io.lettuce lettuce-core 6.6.0.RELEASE
    assert_takes_a_lock_with io.holdfast.lettuce.LettuceTransport
    run -1 grep jedis classpath
}

@test "the jars take a lock on Jedis, and bring in no Lettuce" {
    write_pom holdfast-jedis redis.clients jedis 6.0.0
    assert_takes_a_lock_with io.holdfast.jedis.JedisTransport
    run -1 grep lettuce classpath
}

@test "each jar has its sources and Javadoc" {
    for name in core lettuce jedis redisson spring-integration shedlock spring-boot-starter; do
        jar --list --file "$project"/dist/maven/io/holdfast/holdfast-$name/*/*-sources.jar | grep '\.java$'
        jar --list --file "$project"/dist/maven/io/holdfast/holdfast-$name/*/*-javadoc.jar | grep -x index.html
    done
}
