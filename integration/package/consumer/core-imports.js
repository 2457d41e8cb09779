// Watches all that Node resolves while it imports the core.
import assert from 'node:assert/strict';
import { registerHooks } from 'node:module';

const packages = new Set();
registerHooks({
  resolve(specifier, context, next) {
    const resolved = next(specifier, context);
    assert.doesNotMatch(resolved.url, /dist\/cli\//, 'The library loads a part of the command');
    packages.add(resolved.url.match(/.*node_modules\/((?:@[^/]+\/)?[^/]+)/)?.[1] ?? resolved.url);
    return resolved;
  },
});
await import('loopwright');

// is-network-error is p-retry's. The parts of zod that the core uses are bundled.
const expected = ['eventemitter3', 'is-network-error', 'loopwright', 'p-retry', 'p-timeout'];
assert.deepEqual([...packages].sort(), expected);
console.log(`The core loads only ${expected.join(', ')}`);
