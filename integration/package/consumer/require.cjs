const assert = require('node:assert/strict');
const { ExecutionLoop } = require('loopwright');
const { scriptedModel } = require('loopwright/testing');

new ExecutionLoop({ model: scriptedModel(['Hello']) }).run('Hi').then(async ({ output }) => {
  assert.equal(output, 'Hello');
  assert.equal((await import('loopwright')).ExecutionLoop, ExecutionLoop);
  console.log('require() works, and gives the same copy as import');
});
