import type { Json } from './json.js';

/** A value is read again once the text has grown by this factor, which keeps the cost of a long answer linear. */
const GROWTH = 1.03;

/** Reads an object or a list from JSON text that is still arriving. Text before it, such as a fence, is passed over. */
export class PartialJson {
  #text = '';
  /** What would close each container that is open, innermost first. */
  #closers = '';
  #inString: 'key' | 'value' | undefined;
  #expectsKey = false;
  /** How many characters of an escape are still to come, and where it began. */
  #escapeLeft = 0;
  #escapeAt = 0;
  /** The longest start of the text that is whole once it is closed. */
  #whole = { length: 0, closers: '' };
  #lastRead = '';

  /** The value so far, if `piece` has changed it. */
  add(piece: string): Json | undefined {
    for (const character of piece) this.#take(character);
    const isClosed = this.#closers === '';
    if (!isClosed && this.#text.length < this.#lastRead.length * GROWTH - 64) return undefined;
    const json =
      this.#inString === 'value'
        ? `${this.#escapeLeft > 0 ? this.#text.slice(0, this.#escapeAt) : this.#text}"${this.#closers}`
        : this.#text.slice(0, this.#whole.length) + this.#whole.closers;
    if (json === this.#lastRead) return undefined;
    this.#lastRead = json;
    try {
      return JSON.parse(json);
    } catch {
      // It is not JSON, which the check of the whole answer will say.
      return undefined;
    }
  }

  #take(character: string): void {
    if (this.#closers === '') {
      if (character !== '{' && character !== '[') return;
      this.#text = '';
    }
    if (!this.#inString && character === ',') this.#markWhole();
    this.#text += character;

    if (this.#escapeLeft > 0)
      this.#escapeLeft += this.#text.length === this.#escapeAt + 2 && character === 'u' ? 3 : -1;
    else if (this.#inString) this.#takeInString(character);
    else if (character === '"') this.#inString = this.#expectsKey ? 'key' : 'value';
    else if (character === ',' || character === ':') this.#expectsKey = character === ',' && this.#closers[0] === '}';
    else if ('{[]}'.includes(character)) {
      const closer = { '{': '}', '[': ']' }[character];
      this.#closers = closer ? closer + this.#closers : this.#closers.slice(1);
      this.#expectsKey = character === '{';
      this.#markWhole();
    }
  }

  #takeInString(character: string): void {
    if (character === '\\') {
      this.#escapeLeft = 1;
      this.#escapeAt = this.#text.length - 1;
    } else if (character === '"') {
      if (this.#inString === 'value') this.#markWhole();
      this.#inString = undefined;
    }
  }

  #markWhole(): void {
    this.#whole = { length: this.#text.length, closers: this.#closers };
  }
}
