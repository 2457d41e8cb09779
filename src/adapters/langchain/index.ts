export { type LangChainGuard, langChainGuard } from './guard.js';
