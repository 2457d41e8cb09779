import type { Prices } from 'loopwright';
import type { Script } from '../../../test/guards/models/script.ts';

export const prices: Prices = { input: 3, output: 15 };

/** A model that makes the same search for ever. */
export const script: Script = (_said, prompt) => ({
  text: 'Looking',
  call: { id: `call_${prompt.length}`, name: 'search', input: { query: 'report' } },
});
