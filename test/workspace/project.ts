import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { AutonomousTrigger } from 'loopwright';
import { Workspace } from 'loopwright/workspace';
import { tempDir } from '../support/temp-dir.js';

export function project(files = {}) {
  const dir = tempDir();
  const write = (changes) => {
    for (const [name, content] of Object.entries(changes)) {
      if (content === null) rmSync(join(dir, name));
      else writeFileSync(join(dir, name), Array.isArray(content) ? JSON.stringify(content) : content);
    }
  };
  write(files);
  return { dir, write, read: (name) => readFileSync(join(dir, name), 'utf8') };
}

/** Runs a trigger whose agent makes one set of changes a round, from a list or a function of the message. */
export async function drive({ dir, write }, rounds, { trigger: own = {}, text = 'Worked', ...options } = {}) {
  const session = { agentId: 'a', sessionId: 's' };
  const messages = [];
  const trigger = new AutonomousTrigger({
    ...new Workspace(dir, options).triggerOptions(),
    delayMs: 0,
    async send({ message, round }) {
      messages.push(message);
      write((typeof rounds === 'function' ? rounds(message) : rounds[round - 1]) ?? {});
      await trigger.agentEnded({ ...session, text });
    },
    ...own,
  });
  await trigger.resume(session);
  const status = await trigger.settled(session);
  await trigger.close();
  return { messages, ...status };
}

export const assigned = (message) => /and no other: (.*)/.exec(message)?.[1];
