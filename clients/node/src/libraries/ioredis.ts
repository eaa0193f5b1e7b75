import type { EventEmitter } from "node:events";
import type { Socket } from "node:net";
import slotOf from "cluster-key-slot";
import type { AddressMap, Connection, Endpoint, Library } from "./library.js";
import {
  addressOf,
  endpointOf,
  mapped,
  NO_NODES,
  prefixOf,
  rotated,
  SEARCH_STEP,
} from "./library.js";

interface Redis extends EventEmitter {
  options: Endpoint & { keyPrefix?: string; db?: number; sentinels?: object[] | null };
  condition?: { select: number } | null;
  /** The condition to go back to, while it reconnects. */
  prevCondition?: { select: number } | null;
  offlineQueue: { toArray(): { command: { name: string; args: unknown[] } }[] };
  status: string;
  stream: Socket;
  duplicate(options: object): Redis;
  connect(): Promise<void>;
  call(...words: string[]): Promise<unknown>;
  disconnect(): void;
}

interface Cluster extends EventEmitter {
  options: { keyPrefix?: string; natMap?: AddressMap; redisOptions?: object };
  startupNodes: unknown[];
  slots: (string[] | undefined)[];
  duplicate(startupNodes: unknown[], options: object): Cluster;
  connect(): Promise<void>;
  nodes(): Redis[];
  disconnect(): void;
}

/** Turns off whatever would resend, time out, change a reply or lead to a replica. */
const PLAIN = {
  lazyConnect: true,
  retryStrategy: null,
  reconnectOnError: null,
  sentinelRetryStrategy: null,
  failoverDetector: false,
  maintNotifications: "disabled",
  enableOfflineQueue: true,
  enableAutoPipelining: false,
  enableReadyCheck: false,
  commandTimeout: undefined,
  socketTimeout: undefined,
  disconnectTimeout: 0,
  stringNumbers: false,
  keyPrefix: "",
  monitor: false,
  readOnly: false,
  role: "master",
};

function open(template: Redis, options: object): Connection {
  const redis = template.duplicate({ ...PLAIN, ...options });
  // Only this event gives the cause. After a failed SELECT, ioredis would even go on in database 0.
  const failed = new Promise<never>((_, reject) => redis.on("error", reject));
  return {
    ready: Promise.race([failed, redis.connect()]).then(() => void redis.stream.unref()),
    ended: new Promise((resolve) => redis.once("end", resolve)),
    isOpen: () => redis.status === "ready" && redis.stream.writable,
    send: (words) => redis.call(...words),
    close: () => redis.disconnect(),
    closeAfter(commands) {
      redis.stream.cork();
      for (const words of commands) redis.call(...words).catch(() => {});
      redis.stream.uncork();
      redis.disconnect();
    },
  };
}

/** It counts a `select` that is still waiting for the client to connect. */
function databaseOf(client: Redis): number {
  const selects = client.offlineQueue.toArray().filter(({ command }) => command.name === "select");
  const selected = (client.prevCondition ?? client.condition)?.select;
  return Number(selects.at(-1)?.command.args[0] ?? selected ?? client.options.db);
}

/** Under Sentinel, each new connection asks for the primary. */
export function ioredisServer(client: Redis): Library {
  const { sentinels } = client.options;
  let db: number | undefined;
  const search = () =>
    sentinels && {
      sentinels: rotated(sentinels),
      sentinelCommandTimeout: SEARCH_STEP,
      updateSentinels: false,
    };
  return {
    keyPrefix: prefixOf(client.options),
    discover: () => Promise.resolve(() => ""),
    connect: () => open(client, { db: (db ??= databaseOf(client)), ...search() }),
  };
}

/** A short-lived copy of the client reads the map of slots. */
export function ioredisCluster(client: Cluster): Library {
  let nodes: Redis[] = [];
  return {
    keyPrefix: prefixOf(client.options),
    async discover() {
      const known = nodes.map((node) => endpointOf(addressOf(node.options)));
      const copy = client.duplicate([...known, ...client.startupNodes], {
        lazyConnect: true,
        clusterRetryStrategy: null,
        enableReadyCheck: false,
        shardedSubscribers: false,
        slotsRefreshTimeout: SEARCH_STEP,
        redisOptions: { ...client.options.redisOptions, lazyConnect: true, disconnectTimeout: 0 },
      });
      let cause: unknown;
      copy.on("error", () => {}).on("node error", (error: Error) => (cause = error));
      try {
        await copy.connect();
        if (copy.nodes().length === 0) throw new Error(NO_NODES);
        nodes = copy.nodes();
      } catch (error) {
        throw cause ?? error;
      } finally {
        copy.disconnect();
      }
      const { slots } = copy;
      return (key) => slots[slotOf(key)]?.[0] ?? addressOf(nodes[0]!.options);
    },
    connect(address) {
      // A startup node can have a password or TLS options of its own.
      const template = nodes.find((node) => addressOf(node.options) === address) ?? nodes[0]!;
      return open(template, endpointOf(address));
    },
    redirect: (address) => mapped(address, client.options.natMap),
  };
}
