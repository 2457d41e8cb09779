import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { acpAgent } from 'loopwright/acp';
import { onTestFinished } from 'vitest';
import { tempDir } from '../support/temp-dir.js';

const AGENT = fileURLToPath(new URL('scripted-agent.mjs', import.meta.url));

/** `script` runs in the agent's process, so it can use nothing but its argument. */
export function scriptedAgent(script) {
  const folder = tempDir();
  const file = join(folder, 'log.jsonl');
  writeFileSync(join(folder, 'script.mjs'), `export default ${script}`);
  writeFileSync(file, '');
  const words = [process.execPath, AGENT, folder];
  return {
    words,
    line: words.map((word) => `'${word}'`).join(' '),
    heard: (type) =>
      readFileSync(file, 'utf8')
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line))
        .flatMap((entry) => (entry.type === type ? [entry.value] : [])),
    /** Lets a script past `turn.until(type)`. */
    signal: (type) => appendFileSync(file, `${JSON.stringify({ type })}\n`),
  };
}

export function setUp(script, options = {}) {
  const scripted = scriptedAgent(script);
  const open = () => {
    const agent = acpAgent({ command: scripted.words, dir: tempDir(), ...options });
    onTestFinished(() => agent.close());
    return agent;
  };
  const agent = open();
  const { loop } = agent;
  return { ...scripted, agent, loop, open, run: (text = 'Work') => loop.run(text, { sessionId: 's' }) };
}

/** Each call of a history, as `kind title: status`. */
export function callsOf({ messages }) {
  const parts = messages.flatMap(({ content = [] }) => content.filter(({ type }) => type === 'tool-call'));
  return parts.map(
    ({ id, name, input }) => `${name} ${input.title}: ${messages.find(({ callId }) => callId === id).status}`,
  );
}
