/** What the core shares with the transports and the adapters. Nothing here is for applications. */
package io.holdfast.internal;
