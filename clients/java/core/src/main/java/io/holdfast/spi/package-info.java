/** What a Redis library must provide to carry locks. */
package io.holdfast.spi;
