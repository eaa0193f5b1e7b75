// The client neither holds its process open, nor ends it with a stray rejection or 'error' event.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { startTestbed } from "./support/rig.mjs";

const PROGRAM = fileURLToPath(new URL("support/program.mjs", import.meta.url));
const testbed = startTestbed();

async function deploy() {
  const { port } = await testbed.order("server");
  const { sentinels, service, ports } = await testbed.order("sentinel", { replicas: 0 });
  const cluster = await testbed.order("cluster", { primaries: 2, replicas: 0 });
  const words = [port, sentinels[0], service, cluster.ports[0]];
  return { words, ports: [port, sentinels[0], ports[0], ...cluster.ports] };
}

/** Runs the program on both libraries. `meanwhile` runs once both hold their locks. */
async function assertBothEnd(deployment, ending, meanwhile) {
  const runs = ["ioredis", "redis"].map((library) => {
    const child = spawn("node", [PROGRAM, library, ending, ...deployment.words], {
      timeout: 50_000,
    });
    const run = {
      child,
      output: "",
      began: once(child.stdout, "data"),
      ended: once(child, "close"),
    };
    for (const stream of [child.stdout, child.stderr])
      stream.on("data", (it) => (run.output += it));
    return run;
  });
  for (const { began, ended } of runs) await Promise.race([began, ended]);
  await meanwhile?.();
  for (const { child } of runs) child.stdin.end();
  for (const run of runs) {
    assert.deepEqual(await run.ended, [0, null], run.output);
    assert.match(run.output, /^(holding\n)?done\n$/);
  }
}

const deployment = await deploy();
const orderAll = async (op) => {
  for (const port of deployment.ports) await testbed.order(op, { port });
};

test("a process with no lock that is being renewed ends without close", () =>
  assertBothEnd(deployment, "idle"));

test("a process ends after close, though it was holding and waiting", () =>
  assertBothEnd(deployment, "close"));

test("so it does while every server is silent", async (t) => {
  t.after(() => orderAll("resume"));
  await assertBothEnd(deployment, "silence", () => orderAll("pause"));
});

test("so it does while every server is down", () =>
  assertBothEnd(deployment, "outage", () => orderAll("kill")));

test("import and require give the same classes", async () => {
  const require = createRequire(import.meta.url);
  for (const name of ["holdfast-lock", "holdfast-lock/redlock"]) {
    const [imported, required] = [await import(name), Object.entries(require(name))];
    assert.ok(required.length > 0);
    for (const [key, value] of required) assert.equal(imported[key], value, key);
  }
});
