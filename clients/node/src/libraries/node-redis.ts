import { subscribe, unsubscribe } from "node:diagnostics_channel";
import type { EventEmitter } from "node:events";
import slotOf from "cluster-key-slot";
import { Task } from "../task.js";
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

interface Options {
  socket?: object;
  keyPrefix?: string | Buffer;
  nodeAddressMap?: AddressMap;
}

interface Common extends EventEmitter {
  duplicate(options?: object): this;
  connect(): Promise<unknown>;
  destroy(): void;
}

interface Client extends Common {
  options?: Options;
  isOpen: boolean;
  isReady: boolean;
  sendCommand(words: string[]): Promise<unknown>;
  unref(): void;
}

interface Cluster extends Common {
  _options: Options & { rootNodes: Options[]; defaults?: Options };
  slots: ({ master: Endpoint } | undefined)[];
  masters: Endpoint[];
  replicas: Endpoint[];
  nodeClient(node: Endpoint): Promise<Client>;
}

interface Sentinel extends Common {
  _self: unknown;
}

interface SentinelOptions extends Options {
  name: string;
  sentinelRootNodes: Endpoint[];
  sentinelClientOptions?: Options;
  nodeClientOptions?: Options;
}

/** Turns off whatever would cache, time out, change a reply or move the connection. */
const PLAIN = {
  clientSideCache: undefined,
  emitInvalidate: undefined,
  commandOptions: { timeout: undefined },
  maintNotifications: "disabled",
  pingInterval: undefined,
  readonly: false,
};

/** Without this, a silent node would stop a search for good. */
const IMPATIENT = {
  connectTimeout: SEARCH_STEP,
  socketTimeout: SEARCH_STEP,
  reconnectStrategy: false,
};

const COMMAND_TRACES = "tracing:node-redis:command:start";

function discard(client: Common): void {
  try {
    client.destroy();
  } catch {
    // Some versions throw if the client has closed already.
  }
}

function open(template: Client, endpoint?: Endpoint, options?: object): Connection {
  // `destroy` misses a socket that is still connecting.
  const connecting = new AbortController();
  const socket = {
    ...template.options?.socket,
    ...endpoint,
    reconnectStrategy: false,
    connectTimeout: 0,
    socketTimeout: undefined,
    signal: connecting.signal,
  };
  const client = template.duplicate({ ...PLAIN, ...options, socket });
  client.unref();
  const close = () => (discard(client), connecting.abort());
  return {
    // Closing also ends the client's subscription to a provider of credentials.
    ended: new Promise((resolve) => client.on("error", resolve).on("end", resolve)).then(close),
    ready: client.connect().then(() => {}),
    isOpen: () => client.isReady,
    send: (words) => client.sendCommand(words),
    close,
    async closeAfter(commands) {
      for (const words of commands) client.sendCommand(words).catch(() => {});
      // node-redis writes at the next turn of the event loop. After a long command, it takes another.
      for (let turns = 0; turns < commands.length; turns++) await new Promise(setImmediate);
      close();
    },
  };
}

/** A copy of the client forgets a `select`. Only the trace of a command shows the database. */
function selectionOf(client: Client): { database?: number; url?: undefined } {
  if (!client.isOpen) return {};
  let traced: unknown;
  const note = (trace: unknown) => (traced ??= trace);
  subscribe(COMMAND_TRACES, note);
  client.sendCommand(["PING"]).catch(() => {});
  unsubscribe(COMMAND_TRACES, note);
  // The client has already read its URL, whose database would win.
  return { database: (traced as { database: number }).database, url: undefined };
}

export function nodeRedisServer(client: Client): Library {
  let selection: object | undefined;
  return {
    keyPrefix: prefixOf(client.options ?? {}),
    discover: () => Promise.resolve(() => ""),
    connect: () => open(client, undefined, (selection ??= selectionOf(client))),
  };
}

/** A short-lived copy of the client reads the map of slots. */
export function nodeRedisCluster(client: Cluster): Library {
  const { rootNodes, defaults, nodeAddressMap } = client._options;
  const reachable = (node: Endpoint) => mapped(addressOf(node), nodeAddressMap);
  let known: Options[] = [];
  let template: Client;
  return {
    keyPrefix: prefixOf(client._options),
    async discover() {
      const copy = client.duplicate({
        ...PLAIN,
        rootNodes: [...rootNodes, ...known],
        defaults: { ...defaults, ...PLAIN, socket: { ...defaults?.socket, ...IMPATIENT } },
        minimizeConnections: true,
        useReplicas: true,
      });
      let cause: unknown;
      copy.on("error", (error: Error) => (cause = error));
      try {
        await copy.connect().catch((error) => Promise.reject((cause ?? error) as Error));
        const { slots, masters, replicas } = copy;
        if (!masters[0]?.host) throw new Error(NO_NODES);
        template ??= await Promise.any(masters.map((node) => copy.nodeClient(node)));
        known = [...masters, ...replicas].map((node) => ({ socket: endpointOf(reachable(node)) }));
        return (key) => reachable(slots[slotOf(key)]?.master ?? masters[0]!);
      } finally {
        discard(copy);
      }
    },
    connect: (address) => open(template, endpointOf(address)),
    redirect: (address) => mapped(address, nodeAddressMap),
  };
}

/** A Sentinel client shows its options only to the constructor that its `duplicate` calls. */
function optionsOf(client: Sentinel): SentinelOptions {
  function constructor(options: SentinelOptions) {
    return options;
  }
  const standIn = Object.assign(Object.create({ constructor }) as Sentinel, {
    _self: client._self,
  });
  return client.duplicate.call(standIn) as unknown as SentinelOptions;
}

function createClient(options: Options | undefined): Client {
  try {
    // eslint-disable-next-line @typescript-eslint/no-require-imports -- only Sentinel needs it
    const redis = require("redis") as { createClient(options: object): Client };
    return redis.createClient({ ...options, ...PLAIN });
  } catch (cause) {
    throw new TypeError('a Sentinel client needs the package "redis"', { cause });
  }
}

/** A copy of the Sentinel client would block the event loop for 200 ms at each search. */
export function nodeRedisSentinel(client: Sentinel): Library {
  const options = optionsOf(client);
  const sentinel = createClient(options.sentinelClientOptions);
  const node = createClient(options.nodeClientOptions);
  const reachable = (at: Endpoint) => mapped(addressOf(at), options.nodeAddressMap);

  async function ask(address: string): Promise<string> {
    const connection = open(sentinel, endpointOf(address));
    const question = ["SENTINEL", "GET-MASTER-ADDR-BY-NAME", options.name];
    const answered = connection.ready.then(() => connection.send(question));
    const answer = await new Task().within(SEARCH_STEP, answered).finally(connection.close);
    if (!Array.isArray(answer)) throw new Error(`the Sentinel at ${address} named no primary`);
    return reachable({ host: String(answer[0]), port: Number(answer[1]) });
  }

  return {
    keyPrefix: prefixOf(options),
    async discover() {
      let failure: unknown;
      for (const endpoint of rotated(options.sentinelRootNodes)) {
        try {
          const primary = await ask(reachable(endpoint));
          return () => primary;
        } catch (error) {
          failure = error;
        }
      }
      throw failure;
    },
    connect: (address) => open(node, endpointOf(address)),
  };
}
