"""Breaks one rule at a time in a copy of the client, and checks that a scenario then fails.

Usage: mutate.py SUITE...    where SUITE is the command that runs the conformance scenarios.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent


class Mutation(NamedTuple):
    rule: int
    file: str
    right: str
    wrong: str
    scenario: str


# Rule 5, on caches, is not in the suite: each client's own tests have it.
MUTATIONS = [
    Mutation(1, "ticket", "holding.detach()", "pass", "exporting_gives_the_documented_text"),
    Mutation(
        2,
        "holding",
        "_prolong(None, mode,",
        "_prolong(None, self.options,",
        "after_a_downgrade_the_holder",
    ),
    Mutation(
        3, "site", "options.lease is not None or limit is None", "True", "the_default_lease_shrinks"
    ),
    Mutation(
        3,
        "../_blocking/runtime",
        "self._timers.call_at",
        "Timers().call_at",
        "many_grants_are_renewed",
    ),
    Mutation(
        4,
        "replies",
        "min(self.sent_at + waited_ms / 1000, self.received_at)",
        "self.received_at",
        "time_that_a_reply_spends_on_its_way",
    ),
    Mutation(
        4,
        "replies",
        '("NOTHELD", "WRONGTYPE")',
        '("NOTHELD",)',
        "so_is_any_call_of_the_holders_own",
    ),
    Mutation(4, "pool", "if link.is_sound():", "if True:", "a_release_after_an_empty_restart"),
    Mutation(
        4, "holding", "(again or session.in_doubt)", "again", "a_last_release_whose_reply_is_lost"
    ),
    Mutation(
        6,
        "acquisition",
        "if self._session.may_have_written:",
        "if False:",
        "a_grant_that_crossed_with_the_cancellation",
    ),
    Mutation(
        7,
        "acquisition",
        "max(wait, options.retry_for)",
        "options.retry_for",
        "a_wait_outlasts_a_server_that_is_down",
    ),
    Mutation(
        7, "acquisition", "probe=self._is_queued", "probe=None", "goes_silent_finds_the_lock_free"
    ),
    Mutation(
        8, "pool", "_MOST_IDLE = 32", "_MOST_IDLE = 0", "a_contended_grant_costs_two_requests"
    ),
    Mutation(8, "site", "FOR_A_KEY = 8", "FOR_A_KEY = 1000", "a_crowd_that_waits_for_one_key"),
    Mutation(9, "replies", '{"READONLY", "UNBLOCKED"}', "set()", "renewals_leave_a_demoted_node"),
    Mutation(9, "topology", 'host in ("", "?")', "False", "follow_their_slot"),
    Mutation(9, "topology", "_LOOKUP_TIMEOUT = 0.5", "_LOOKUP_TIMEOUT = 600", "a_silent_sentinel"),
    Mutation(10, "url", "if number}) > 1", "if number}) > 2", "could_mean_two_locks"),
    Mutation(11, "options", "if label else", "if False else", "starts_with_the_label"),
    Mutation(11, "holding", 'pop("loss", False)', 'get("loss")', "the_hook_reports_waits"),
    Mutation(12, "commands", "if after > 0:", "if False:", "a_minimum_hold_counts_from_the_grant"),
    Mutation(12, "commands", "options.weight > 1", "False", "takes_its_own_permits"),
    Mutation(12, "holding", "(options.max_hold or math.inf)", "math.inf", "at_the_maximum_hold"),
]


def outcome(scenario: str, source: Path) -> str:
    """Run one scenario on the client in `source`."""
    driver = f"{sys.executable} {HERE / 'driver.py'} threads"
    environment = os.environ | {"HOLDFAST_DRIVER": driver, "PYTHONPATH": str(source)}
    run = subprocess.run([*sys.argv[1:], scenario], env=environment, capture_output=True, text=True)
    if "1 passed; 0 failed" in run.stdout:
        return "passes"
    return "fails" if "0 passed; 1 failed" in run.stdout else f"did not run: {run.stderr}"


def is_caught(mutation: Mutation) -> bool:
    with tempfile.TemporaryDirectory() as directory:
        source = Path(shutil.copytree(HERE.parent / "src", Path(directory) / "src"))
        before = outcome(mutation.scenario, source)
        file = source / "holdfast/_core" / f"{mutation.file}.py"
        text = file.read_text()
        file.write_text(text.replace(mutation.right, mutation.wrong))
        fits = text.count(mutation.right) == 1
        after = outcome(mutation.scenario, source) if fits else "the mutation no longer fits"
    print(f"rule {mutation.rule}, {mutation.scenario}: {before}; once broken, {after}", flush=True)
    return (before, after) == ("passes", "fails")


if __name__ == "__main__":
    # A scenario that fails mostly waits for its patience to run out.
    with ThreadPoolExecutor(8) as pool:
        caught = sum(pool.map(is_caught, MUTATIONS))
    print(f"{caught} of {len(MUTATIONS)} mutations were caught")
    sys.exit(caught != len(MUTATIONS))
