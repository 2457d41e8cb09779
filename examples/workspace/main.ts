// Takes a small project from an empty folder to every feature passing. The files, the commits and the check are real.
// The model is a scripted stand-in, so that no key is needed: put a real one in its place.
// Run: npx tsx examples/workspace/main.ts [folder]
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { driveLoop, ExecutionLoop } from 'loopwright';
import { verifyCommand, Workspace } from 'loopwright/workspace';
import { standInModel } from './stand-in-model.js';
import { projectTools } from './tools.js';

const dir = process.argv[2] ?? mkdtempSync(join(tmpdir(), 'calculator-'));
console.log(`Working in ${dir}, with a scripted stand-in for the model.`);

const workspace = new Workspace(dir, {
  goal: 'A calculator: `node calc.mjs add 2 3` prints 5. Its features have the ids add and multiply.',
  // The check lies outside the project, so the agent's file tools cannot change it.
  verify: verifyCommand([process.execPath, fileURLToPath(new URL('check.mjs', import.meta.url))]),
});
const loop = new ExecutionLoop({ model: standInModel(), tools: projectTools(workspace.dir) });
const driver = driveLoop(loop, { ...workspace.triggerOptions(), freshContext: true, delayMs: 0 });

loop.on('end', ({ result }) => console.log(`Agent: ${result.output}`));
const { reason, detail, rounds } = await driver.run('calculator');
await driver.close();
console.log(`Stopped after ${rounds} rounds: ${reason}. ${detail}`);
