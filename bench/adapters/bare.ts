// The floor: a hand-written loop with one zod parse and three events a step. It has no limits, retries or journal.
import { EventEmitter } from 'eventemitter3';
import { lookup, nextTurn } from '../harness/workload.ts';
import type { Adapter } from './index.ts';
import { lookupSchema } from './lookup-schema.ts';

async function run(id: string, onDelta?: () => void): Promise<string> {
  const events = new EventEmitter();
  for (const name of ['think', 'act', 'observe']) events.on(name, () => {});
  if (onDelta) events.on('delta', onDelta);
  const messages: object[] = [{ role: 'user', content: id }];

  let turn = await nextTurn(id, messages);
  for (; turn.call; turn = await nextTurn(id, messages)) {
    events.emit('think', turn);
    messages.push({ role: 'assistant', call: turn.call });
    const input = lookupSchema.safeParse(JSON.parse(JSON.stringify(turn.call.input)));
    events.emit('act', turn.call);
    const content = input.success ? await lookup(input.data) : input.error.message;
    messages.push({ role: 'tool', id: turn.call.id, content });
    events.emit('observe', content);
  }

  let text = '';
  for (let count = 0; count < turn.deltas; count++) {
    text += turn.text;
    events.emit('delta', turn.text);
    await null;
  }
  return text;
}

export function bare(): Adapter {
  return { run, stream: run };
}
