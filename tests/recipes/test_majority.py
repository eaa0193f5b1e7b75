"""The recipes in majority mode. Each fails an acquire that is not confirmed, and releases."""

from harness.servers import PATIENCE, Majority


def test_the_shell_and_node_recipes_run_only_while_there_is_a_majority(start, launch):
    group = Majority(start)
    settings = {"REDIS_URL": group.primary.url, "LEASE_SECONDS": "8", "WAIT_SECONDS": "0"}
    recipes = [
        ["shell/with-lock.sh", "k", "echo", "ran"],
        ["node", "node/example.mjs", "k", 0, 8000, 10],
    ]
    for recipe in recipes:
        assert launch(*recipe, **settings).wait(PATIENCE) == 0

    group.pause_replicas()
    for recipe, code in zip(recipes, ["UNCONFIRMED", "NOQUORUM"], strict=True):
        run = launch(*recipe, **settings)
        output, errors = run.communicate()
        assert (output, run.returncode > 0, code in errors) == ("", True, True), errors
        assert group.primary.admin.dbsize() == 0
