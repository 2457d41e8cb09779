export { type PiGuard, piGuard } from './guard.js';
