import { after } from "node:test";
import { Holdfast } from "holdfast-lock";
import { at, Testbed } from "./testbed.mjs";

/** The testbed of one file of tests. */
export function startTestbed() {
  const testbed = new Testbed();
  after(() => testbed.close());
  return testbed;
}

/** A lock client that ends with the test. What it logs is in `records`. */
export function locksOf(test, client, options) {
  const records = [];
  const log = (record) => records.push(record);
  const locks = new Holdfast(client, { retryFor: 30_000, log, ...options });
  test.after(() => locks.close());
  return Object.assign(locks, { records });
}

export const locksAt = (test, library, port, settings) =>
  locksOf(test, library.server(at(port), settings));

export const occupy = (admin, key) => admin.call("LOCK.ACQUIRE", key, "other", 600_000);
export const vacate = (admin, key) => admin.call("LOCK.RELEASE", key, "other");
export const isHeld = async (admin, key, token) => (await admin.call("LOCK.CHECK", key, token)) > 0;
export const waiters = async (admin, key) => (await admin.call("LOCK.INFO", key))[5];
