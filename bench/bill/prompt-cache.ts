import { createHash } from 'node:crypto';

/** A piece of a prompt: the system prompt with the tools, or one message. */
export interface Block {
  readonly hash: string;
  readonly tokens: number;
}

export interface Tokens {
  readonly read: number;
  readonly written: number;
  readonly output: number;
}

/** Dollars for a million tokens. A write is 1.25 times an input price of $3, and a read a tenth of it. */
export const PRICES: Tokens = { read: 0.3, written: 3.75, output: 15 };
export const CHARS_PER_TOKEN = 4;

export function blockOf(text: string): Block {
  return { hash: sha256(text), tokens: Math.ceil(text.length / CHARS_PER_TOKEN) };
}

export function tokensIn(blocks: readonly Block[]): number {
  return blocks.reduce((sum, { tokens }) => sum + tokens, 0);
}

export function dollars({ read, written, output }: Tokens): number {
  return (read * PRICES.read + written * PRICES.written + output * PRICES.output) / 1e6;
}

function sha256(text: string): string {
  return createHash('sha256').update(text).digest('base64');
}

/** A provider's prefix cache that never expires. Each prompt reads the longest run of leading blocks that one before it had. */
export class PromptCache {
  readonly #root: Prefix = new Map();

  /** Stores a prompt, and tells how many of its tokens were read and how many written. */
  send(prompt: readonly Block[]): Omit<Tokens, 'output'> {
    let prefix = this.#root;
    let read = 0;
    for (const { hash, tokens } of prompt) {
      const known = prefix.get(hash);
      if (known) read += tokens;
      const longer = known ?? new Map();
      prefix.set(hash, longer);
      prefix = longer;
    }
    return { read, written: tokensIn(prompt) - read };
  }
}

/** What has followed a prefix, by the hash of the next block. */
type Prefix = Map<string, Prefix>;
