package io.holdfast;

/** Where a cluster puts a key. */
final class Slots {
  private Slots() {}

  /** The CRC16 of the key, or of what is between its first braces. */
  static int of(byte[] key) {
    int open = indexOf('{', key, 0);
    int close = indexOf('}', key, open + 1);
    boolean hasTag = close < key.length && close > open + 1;
    int crc = 0;
    for (int at = hasTag ? open + 1 : 0; at < (hasTag ? close : key.length); at++) {
      crc ^= key[at] << 8;
      for (int bit = 0; bit < 8; bit++) {
        crc = (crc & 0x8000) == 0 ? crc << 1 : (crc << 1) ^ 0x1021;
      }
    }
    return crc & 0x3fff;
  }

  /** Past the end if there is none. */
  private static int indexOf(char wanted, byte[] key, int from) {
    int at = from;
    while (at < key.length && key[at] != wanted) {
      at++;
    }
    return at;
  }
}
