import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { ExecutionLoop } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import { onTestFinished } from 'vitest';
import { tempDir } from '../support/temp-dir.js';

export async function callOnce(tools, call, input = {}, { signal, retry } = {}) {
  const loop = new ExecutionLoop({ model: scriptedModel([{ call, input }, 'Done.']), tools, retry });
  return (await loop.run('Go.', { signal })).messages.find(({ role }) => role === 'tool');
}

/** Connects a client of this SDK to a program, or to odd-server.mjs. */
export function serversFor({ Client, Stdio }) {
  async function connect(...args) {
    const client = new Client({ name: 'test', version: '1' }, { capabilities: { elicitation: { form: {} } } });
    await client.connect(new Stdio({ command: process.execPath, args, stderr: 'ignore' }));
    onTestFinished(() => client.close());
    return client;
  }

  async function odd(mode = '') {
    const log = join(tempDir(), 'log');
    const client = await connect(fileURLToPath(new URL('odd-server.mjs', import.meta.url)), log, mode);
    const received = (method) =>
      readFileSync(log, 'utf8')
        .split('\n')
        .filter((line) => line.includes(`"${method}"`))
        .map((line) => JSON.parse(line));
    return { client, received };
  }

  return { connect, odd };
}
