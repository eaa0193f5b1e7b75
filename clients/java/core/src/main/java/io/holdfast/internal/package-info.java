/** Threads, connections and routing. Nothing here is for applications, and all of it may change. */
package io.holdfast.internal;
