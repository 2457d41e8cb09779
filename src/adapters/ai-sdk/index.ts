export { aiSdkModel } from './ai-sdk-model.js';
export { type AiSdkGuard, aiSdkGuard } from './guard.js';
export type { AiSdkLanguageModel, AiSdkOptions } from './options.js';
export { type Source, sourcesOf } from './stored.js';
