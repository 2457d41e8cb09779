import type { LanguageModelV3CallOptions } from '@ai-sdk/provider';
import type { ModelRequest } from '../../../index.js';
import { shortHash } from './names.js';

/**
 * Hashes the system prompt and the tools. Claude's signatures cover both, and a later release of the agent may change
 * them. A loop sends the same ones at every step, so the last hash of each list of tools is kept.
 */
export class PrefixHashes {
  readonly #known = new WeakMap<ModelRequest['tools'], { system: string | undefined; hash: string }>();

  /** `sent` is the request's tools as the provider gets them, if it gets any. */
  of({ system, tools }: ModelRequest, sent: LanguageModelV3CallOptions['tools']): string {
    // The loop's list is frozen. Any other may have changed by the next request.
    const isFixed = sent !== undefined && Object.isFrozen(tools);
    const known = isFixed ? this.#known.get(tools) : undefined;
    if (known && known.system === system) return known.hash;
    const hash = shortHash(JSON.stringify([system, sent]));
    if (isFixed) this.#known.set(tools, { system, hash });
    return hash;
  }
}
