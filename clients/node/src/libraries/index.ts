import { ioredisCluster, ioredisServer } from "./ioredis.js";
import type { Library } from "./library.js";
import { nodeRedisCluster, nodeRedisSentinel, nodeRedisServer } from "./node-redis.js";

/** ioredis's `Redis` or `Cluster`, or node-redis's client, Sentinel client or cluster. */
export interface RedisClient {
  duplicate(...options: never[]): unknown;
}

/** @internal Tells the kinds apart by their members, so that neither library need be installed. */
export function libraryOf(client: RedisClient): Library {
  const has = (member: string) => member in Object(client);
  if (has("duplicate")) {
    if (has("refreshSlotsCache")) return ioredisCluster(client as never);
    if (has("defineCommand")) return ioredisServer(client as never);
    if (has("masters")) return nodeRedisCluster(client as never);
    if (has("getMasterNode")) return nodeRedisSentinel(client as never);
    if (has("sendCommand") && has("_clientId")) return nodeRedisServer(client as never);
  }
  throw new TypeError(
    "expected a client of ioredis, or of node-redis 5.12 or later (for Sentinel, 6), not a pool",
  );
}
