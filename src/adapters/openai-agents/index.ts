export { type OpenAiAgentsGuard, openAiAgentsGuard } from './guard.js';
