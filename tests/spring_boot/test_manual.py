"""A new application, made as docs/java.md says, plays the manual's trial."""

import re

from pages import Page
from trial import Trial, program_of

APPLICATION = """
@org.springframework.boot.autoconfigure.SpringBootApplication
public class Application {
  public static void main(String[] arguments) {
    org.springframework.boot.SpringApplication.run(Application.class, arguments).close();
  }
}
"""


def test_it_keeps_its_lock_through_a_failover(start, build):
    page, trial = Page("docs/java.md"), Trial(start)
    (dependencies,), (properties,) = page.blocks("xml"), page.blocks("properties")
    dependencies = re.sub(r"file:///path/to[^<]*", "${holdfast.repository}", dependencies)
    billing = trial.localised(program_of(page.name, "java"))
    jar = build(
        lambda pom: re.sub(r"<repositories>.*</dependencies>", dependencies, pom, flags=re.S),
        {
            "java/example/Application.java": "package example;" + APPLICATION,
            "java/example/Billing.java": "package example;" + billing,
            "resources/application.properties": trial.localised(properties),
        },
    )
    trial.play("java", "-XX:TieredStopAtLevel=1", "-jar", jar)
