export { aiSdkModel } from './ai-sdk-model.js';
export type { AiSdkLanguageModel, AiSdkSettings } from './settings.js';
