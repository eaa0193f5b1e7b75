/** What the core shares with the transports. Nothing here is for applications. */
package io.holdfast.internal;
