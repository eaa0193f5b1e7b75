/** Locks on a server that has the Holdfast module. Start at {@link io.holdfast.Holdfast}. */
package io.holdfast;
