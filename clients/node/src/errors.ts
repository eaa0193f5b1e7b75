/** What all of the client's errors extend. A bad option is a `TypeError` instead. */
export class HoldfastError extends Error {
  override name = "HoldfastError";
}

/** The wait ended, and the lock was still taken. */
export class LockBusyError extends HoldfastError {
  override name = "LockBusyError";
}

/** The grant is gone, or can no longer be counted on. */
export class LockLostError extends HoldfastError {
  override name = "LockLostError";
}

/** No server took or confirmed the call in time. */
export class UnavailableError extends HoldfastError {
  override name = "UnavailableError";
}

/** The client was closed. */
export class ClosedError extends HoldfastError {
  override name = "ClosedError";

  constructor() {
    super("the client is closed");
  }
}

/** The server gave an error that resending cannot mend. */
export class RefusedError extends HoldfastError {
  override name = "RefusedError";

  /** The first word of the server's error, such as `WRONGTYPE`. */
  readonly code: string;

  constructor(code: string, cause: unknown) {
    const text = messageOf(cause);
    const hint = /unknown command .(LOCK\.|SELECT)/i.test(text)
      ? "the server lacks the Holdfast module, or is a Sentinel: "
      : "";
    // The library's error is left out, since it can carry the arguments of AUTH.
    super(hint + text);
    this.code = code;
  }
}

export function messageOf(error: unknown): string {
  // Node reports a host with several addresses as an AggregateError that has no message.
  if (error instanceof AggregateError) return error.errors.map(messageOf).join(", ");
  return error instanceof Error ? error.message : String(error);
}

/** The code of a server's error. A failure to get any reply has none. */
export function codeOf(error: unknown): string | undefined {
  // A server that is full turns the connection away, whatever the command.
  return /^(?!ERR max number of clients)([A-Z]{3,}) /.exec(messageOf(error))?.[1];
}

export function showsGrantGone(error: unknown): error is RefusedError {
  return error instanceof RefusedError && ["NOTHELD", "WRONGTYPE"].includes(error.code);
}

/** Names as they appear in messages, where no name can pass for a line of the log. */
export function quoted(names: readonly string[]): string {
  return names.map((name) => JSON.stringify(name)).join(", ");
}
