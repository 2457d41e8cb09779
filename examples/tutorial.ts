// The finished program of docs/tutorial.md. It runs shell commands, so start it in a folder of its own.
import { anthropic } from '@ai-sdk/anthropic';
import { consoleReporter, driveLoop, ExecutionLoop, maxCost } from 'loopwright';
import { aiSdkModel } from 'loopwright/ai-sdk';
import { FileCheckpointStore, shellTool } from 'loopwright/node';

const shell = shellTool({ needsApproval: ({ command }) => /\brm\b/.test(command) });

const loop = new ExecutionLoop({
  model: aiSdkModel(anthropic('claude-haiku-4-5')),
  prices: { input: 1, output: 5 }, // US dollars for a million tokens
  tools: { shell },
  store: new FileCheckpointStore('.loops'),
});
loop.on('*', consoleReporter());

const driver = driveLoop(loop, {
  defaultMessage: `Do the first open task in TASKS.md, tick it off, and say what you did.
    If no task is open, reply with only the word DONE.`,
  delayMs: 1000,
  stopWhen: [maxCost(2)],
});

console.log(`Working as process ${process.pid}`);
const { phase, detail } = await driver.run('night');
console.log(`${phase}: ${detail}`);
await driver.close();
