// Both module systems get the same classes, so `instanceof` works across them.
export * from "./index.js";
