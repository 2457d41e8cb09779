export { contextWindow, type GenaiPricesOptions, genaiPrices } from './genai-prices.js';
