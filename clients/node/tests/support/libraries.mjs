// Makes an application's client, not yet connected, in the same way for each library.
// The settings are `username`, `password`, `database`, `tls` and `keyPrefix`.

function ioredis({ Redis, Cluster }) {
  const options = ({ database, ...rest } = {}) => ({ ...rest, db: database, lazyConnect: true });
  return {
    server: (endpoint, settings) => new Redis({ ...endpoint, ...options(settings) }),
    sentinel: (sentinels, name, settings) =>
      new Redis({
        ...options(settings),
        sentinels,
        name,
        sentinelUsername: settings?.username,
        sentinelPassword: settings?.password,
        sentinelTLS: settings?.tls,
        enableTLSForSentinelMode: Boolean(settings?.tls),
      }),
    cluster: (endpoints, settings) =>
      new Cluster(endpoints, { lazyConnect: true, redisOptions: options(settings) }),
    destroy: (client) => client.disconnect(),
  };
}

function nodeRedis({ createClient, createSentinel, createCluster }) {
  const socket = (tls) => (tls ? { ...tls, tls: true } : {});
  return {
    server: (endpoint, { tls, ...rest } = {}) =>
      createClient({ ...rest, socket: { ...endpoint, ...socket(tls) } }),
    sentinel: (sentinelRootNodes, name, { tls, keyPrefix, ...rest } = {}) =>
      createSentinel({
        name,
        keyPrefix,
        sentinelRootNodes,
        nodeClientOptions: { ...rest, socket: socket(tls) },
        sentinelClientOptions: { ...rest, database: undefined, socket: socket(tls) },
      }),
    cluster: (endpoints, { tls, keyPrefix, ...rest } = {}) =>
      createCluster({
        keyPrefix,
        rootNodes: endpoints.map((endpoint) => ({ socket: endpoint })),
        defaults: { ...rest, socket: socket(tls) },
      }),
    destroy: (client) => client.destroy(),
  };
}

export const LIBRARIES = {
  ioredis: async () => ioredis((await import("ioredis")).default),
  redis: async () => nodeRedis(await import("redis")),
  "ioredis-5": async () => ioredis((await import("ioredis-5")).default),
  "redis-5": async () => nodeRedis(await import("redis-5")),
};
