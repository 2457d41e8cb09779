import { expect, test } from 'vitest';
import { setUp } from './set-up.js';
import { startUi } from './start-ui.js';

/** The page's server, on the kind of store that `newStore` makes. */
export function testPageOn(newStore) {
  test('ui follows a store beside a live agent, takes the first of two answers, and stops on Ctrl-C', async () => {
    const shop = setUp(await newStore());
    const { loop, sessions, effects, pause, hang, crash, serve, ended } = shop;
    await loop.run('look', { sessionId: 'done' });
    const { ask, post, child, done } = await startUi(shop);
    const states = async () => (await ask('list')).rows.map(({ sessionId, state }) => `${sessionId} ${state}`);
    expect(await states()).toEqual(['done completed']);

    const callId = await pause('order', 'delegate');
    await crash('killed', 'charge');
    await hang('busy');
    await sessions.delete('done');
    await expect.poll(states).toEqual(['killed crashed', 'order paused', 'busy running']);
    expect(await ask('list')).toMatchObject({
      usage: { costUsd: 1.25 },
      needs: [
        { kind: 'approval', sessionId: 'order', callId, name: 'refund', input: { cents: 9900 } },
        { kind: 'unknown', sessionId: 'killed', name: 'charge' },
      ],
    });

    serve();
    const approve = () => post('decide', { sessionId: 'order', callId, decision: true });
    expect((await Promise.all([approve(), approve()])).map(({ status }) => status).sort()).toEqual([200, 409]);
    await ended('order');
    expect(effects.filter(([name]) => name === 'refund')).toHaveLength(1);
    await expect.poll(async () => (await ask('list')).needs.map(({ kind }) => kind)).toEqual(['unknown']);
    const { steps } = await ask('timeline', { sessionId: 'order' });
    expect(steps.at(-1)).toMatchObject({ kind: 'mark', label: 'completed' });

    child.kill('SIGINT');
    expect((await done).code).toBe(0);
  });
}
