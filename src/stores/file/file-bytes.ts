import { fstatSync, readSync } from 'node:fs';

const NEWLINE = 0x0a;
/** How much a search backwards reads first. It grows fourfold until it finds a newline. */
const FIRST_WINDOW_BYTES = 4000;
const WINDOW_BYTES = 256_000;

/** An open file up to its present size, seen through one window, so that a search of any length takes little memory. */
export class FileBytes {
  readonly size: number;
  readonly #fd: number;
  #window: Buffer | undefined;
  #start = 0;
  #end = 0;

  constructor(fd: number) {
    this.#fd = fd;
    this.size = fstatSync(fd).size;
  }

  slice(start: number, wantedEnd: number): Buffer {
    const end = Math.min(wantedEnd, this.size);
    if (!this.#window || start < this.#start || end > this.#end) return this.#read(start, end);
    return this.#window.subarray(start - this.#start, end - this.#start);
  }

  /** The offset of the first newline from `start` on, or else the file's size. */
  nextNewline(start: number): number {
    for (let at = start; at < this.size; at = this.#end) {
      const window = this.#windowAt(at) ?? this.#moveWindow(at, at + WINDOW_BYTES);
      const index = window.indexOf(NEWLINE, at - this.#start);
      if (index >= 0) return this.#start + index;
    }
    return this.size;
  }

  /** The offset of the last newline from `start` up to `end`, or else -1. */
  lastNewline(start: number, end: number): number {
    for (let at = end - 1, bytes = FIRST_WINDOW_BYTES; at >= start; at = this.#start - 1) {
      let window = this.#windowAt(at);
      if (!window) {
        // The window keeps what was searched, while that fits, since the line is likely to be read next.
        const from = Math.max(start, at + 1 - bytes);
        window = this.#moveWindow(from, Math.min(end, from + 2 * WINDOW_BYTES));
        bytes = Math.min(bytes * 4, WINDOW_BYTES);
      }
      const index = window.lastIndexOf(NEWLINE, at - this.#start);
      if (index >= 0) return this.#start + index >= start ? this.#start + index : -1;
    }
    return -1;
  }

  /** The number of the line that holds an offset, from 1. */
  lineNumber(offset: number): number {
    let number = 1;
    for (let at = this.nextNewline(0); at < offset; at = this.nextNewline(at + 1)) number++;
    return number;
  }

  #windowAt(offset: number): Buffer | undefined {
    return offset >= this.#start && offset < this.#end ? this.#window : undefined;
  }

  #moveWindow(start: number, end: number): Buffer {
    this.#start = start;
    this.#end = Math.min(end, this.size);
    this.#window = this.#read(start, this.#end);
    return this.#window;
  }

  #read(start: number, end: number): Buffer {
    const bytes = Buffer.allocUnsafe(end - start);
    for (let filled = 0; filled < bytes.length; ) {
      const count = readSync(this.#fd, bytes, filled, bytes.length - filled, start + filled);
      if (count === 0) return bytes.subarray(0, filled);
      filled += count;
    }
    return bytes;
  }
}
