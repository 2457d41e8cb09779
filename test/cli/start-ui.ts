import { expect } from 'vitest';

/** Starts `loopwright ui` on the store of a `setUp`, and asks it things as the page does. */
export async function startUi({ start }, ...flags) {
  const command = start('ui', ...flags);
  await expect.poll(() => command.output.stdout).toMatch(/\n$/);
  const url = command.output.stdout.trim();
  const { origin, port, hash } = new URL(url);
  const token = hash.slice('#token='.length);
  const post = (route, body = {}) =>
    fetch(`${origin}/api/${route}`, {
      method: 'POST',
      headers: { authorization: `Bearer ${token}` },
      body: JSON.stringify(body),
    });
  /** The reply, once the server has read all that it needs for it. */
  async function ask(route, body) {
    for (;;) {
      const reply = await (await post(route, body)).json();
      if (!reply?.isPartial) return reply;
    }
  }
  return { ...command, url, origin, port, token, post, ask };
}

/** Writes a finished run of this many iterations, each with one call whose result ends in `needle-<n>.` */
export async function writeLongRun(store, sessionId, iterations) {
  const facts = [{ type: 'run', content: [{ type: 'text', text: 'Work all night' }] }];
  const usage = (n) => ({ inputTokens: n === 7 ? 90_000 : 1000, outputTokens: 10, costUsd: 0.25 });
  for (let n = 1; n <= iterations; n++) {
    const content = [{ type: 'tool-call', id: `c${n}`, name: 'look', input: { page: n } }];
    facts.push(
      { type: 'reply', content, finish: 'tool-calls', usage: usage(n) },
      { type: 'intent', callId: `c${n}` },
      { type: 'result', callId: `c${n}`, status: 'ok', output: `${'hay '.repeat(100)}needle-${n}.` },
    );
  }
  facts.push({ type: 'end', ending: { status: 'stopped', reason: 'max_iterations', detail: 'Enough' } });
  const entries = facts.map((fact, index) => ({ v: 2, epoch: 'long', ms: index, at: Date.now(), ...fact }));
  for (let at = 0; at < entries.length; at += 30) await store.append(sessionId, at, entries.slice(at, at + 30));
}
