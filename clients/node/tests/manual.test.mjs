// Type-checks and runs the TypeScript of docs/node.md, with the port of a server that it starts.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { startTestbed } from "./support/rig.mjs";

const PACKAGE = fileURLToPath(new URL("..", import.meta.url));
const page = readFileSync(`${PACKAGE}/../../docs/node.md`, "utf8");
const blocks = [...page.matchAll(/^```ts\n(.*?)^```/gms)].map((match) => match[1]);
const testbed = startTestbed();

const folder = mkdtempSync(`${tmpdir()}/holdfast-`);
after(() => rmSync(folder, { recursive: true }));
mkdirSync(`${folder}/node_modules`);
symlinkSync(PACKAGE, `${folder}/node_modules/holdfast-lock`);
for (const name of ["ioredis", "redis", "@types"]) {
  symlinkSync(`${PACKAGE}/node_modules/${name}`, `${folder}/node_modules/${name}`);
}

async function node(...words) {
  const run = promisify(execFile)("node", words, { cwd: folder, timeout: 120_000 });
  return (await run.catch((error) => assert.fail(error.stdout + error.message))).stdout;
}

test("the examples have the right types, and each prints what its comments say", async () => {
  const { port } = await testbed.order("server");
  // The blocks are one program, in which each goes on from the ones before it.
  const program = blocks.join("").replaceAll("6379", port);
  writeFileSync(`${folder}/page.mts`, program);
  const options =
    "--strict --skipLibCheck --module node16 --target es2022 --lib esnext --types node";
  await node(`${PACKAGE}/node_modules/typescript/bin/tsc`, ...options.split(" "), "page.mts");

  const promised = [...program.matchAll(/console\.log.* \/\/ (.*)/g)].flatMap((match) =>
    match[1].split("; "),
  );
  assert.ok(promised.length >= blocks.length && blocks.length > 0);
  const printed = (await node("page.mjs")).trimEnd().split("\n");
  assert.deepEqual(printed, promised);
});
