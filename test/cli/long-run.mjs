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
