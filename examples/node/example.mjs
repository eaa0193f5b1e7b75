// Usage: node example.mjs KEY JOB-MS [LEASE-MS] [WAIT-MS], with the server in REDIS_URL.

import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "ioredis";
import { withLock } from "./lock.mjs";

const [key = "example", jobMs = 1000, leaseMs = 60_000, waitMs = 10_000] = process.argv.slice(2);
const url = process.env.REDIS_URL ?? "redis://127.0.0.1:6379";
if (!URL.canParse(url)) {
  // Node's own error would quote the URL, password and all.
  console.error("REDIS_URL is not a valid URL; percent-encode its password");
  process.exit(1);
}
const redis = new Redis(url);
redis.on("error", (error) => console.error(error.message));

try {
  await withLock(
    redis,
    key,
    async ({ token, signal }) => {
      console.log(`token ${token}`);
      await sleep(Number(jobMs), null, { signal }).catch(() => signal.throwIfAborted());
    },
    { leaseMs: Number(leaseMs), waitMs: Number(waitMs) },
  );
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
} finally {
  redis.disconnect();
}
