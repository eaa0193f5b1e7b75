export {
  ClosedError,
  HoldfastError,
  LockBusyError,
  LockLostError,
  RefusedError,
  UnavailableError,
} from "./errors.js";
export type { Grant } from "./grant.js";
export { Holdfast, type Leader } from "./holdfast.js";
export type { RedisClient } from "./libraries/index.js";
export type { ClientOptions, LockOptions, LogRecord } from "./options.js";
