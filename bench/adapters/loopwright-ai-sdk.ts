import { aiSdkModel } from 'loopwright/ai-sdk';
import type { Adapter } from './index.ts';
import { newLoop, plain } from './loopwright.ts';
import { providerModel } from './provider-model.ts';

export function throughProvider(): Adapter {
  return plain(newLoop({ model: aiSdkModel(providerModel) }));
}
