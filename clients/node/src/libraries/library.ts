import { isUtf8 } from "node:buffer";

/** How long a search for the primary gives each Sentinel or node. */
export const SEARCH_STEP = 1000;

export const NO_NODES = "the cluster names no host for its slots";

/** One socket. It never reconnects or resends, and does not keep the process alive. */
export interface Connection {
  readonly ready: Promise<void>;
  readonly ended: Promise<unknown>;
  isOpen(): boolean;
  send(words: string[]): Promise<unknown>;
  readonly close: () => void;
  /**
   * Sends the commands, and closes without waiting for their replies. They must go in one write,
   * because over TLS the server would not read as far as a second.
   */
  closeAfter(commands: string[][]): Promise<void> | void;
}

/** Gives an address for `Library.connect`: `host:port`, or "" if the library needs none. */
export type PrimaryOf = (key: string) => string;

/** What the locks need of a Redis library. It works on copies of the application's client. */
export interface Library {
  readonly keyPrefix: string;
  discover(): Promise<PrimaryOf>;
  connect(address: string): Connection;
  /** Only for a cluster: the address to use for the one in a redirection. */
  redirect?: (address: string) => string;
}

export interface Endpoint {
  host: string;
  port: number;
}

/** ioredis's `natMap`, or node-redis's `nodeAddressMap`. */
export type AddressMap =
  Record<string, Endpoint | undefined> | ((address: string) => Endpoint | null | undefined);

export function mapped(address: string, map: AddressMap | undefined): string {
  const endpoint = typeof map === "function" ? map(address) : map?.[address];
  return endpoint ? addressOf(endpoint) : address;
}

export function addressOf({ host, port }: Endpoint): string {
  return `${host}:${port}`;
}

export function endpointOf(address: string): Endpoint {
  const colon = address.lastIndexOf(":");
  return { host: address.slice(0, colon), port: Number(address.slice(colon + 1)) };
}

/** Neither library adds its prefix to the keys of a module's command. */
export function prefixOf({ keyPrefix = "" }: { keyPrefix?: string | Buffer }): string {
  if (typeof keyPrefix === "string" || isUtf8(keyPrefix)) return keyPrefix.toString();
  throw new TypeError("the client's keyPrefix must be UTF-8");
}

/** So that a silent or outdated Sentinel is not always the one that is asked. */
export function rotated<T>(items: readonly T[]): T[] {
  const first = Math.floor(Math.random() * items.length);
  return [...items.slice(first), ...items.slice(0, first)];
}
