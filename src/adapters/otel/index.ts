export { type OtelOptions, otelListener } from './listener.js';
