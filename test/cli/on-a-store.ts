import { expect, test } from 'vitest';
import { testPageOn } from './page-on-a-store.js';
import { setUp } from './set-up.js';

/** Every command, on the kind of store that `newStore` makes. */
export function testCommandsOn(newStore) {
  testPageOn(newStore);

  test('ls tells of each session its state, why, its cost and what it needs, the urgent first', async () => {
    const { loop, sessions, pause, hang, crash, text, json } = setUp(await newStore());
    await pause('order', 'delegate');
    await crash('killed', 'look charge');
    await loop.run('look', { sessionId: 'done' });
    await hang('busy');
    await expect.poll(async () => (await sessions.status('killed')).state).toBe('crashed');

    const table = (await text('ls')).replace(/\S+ ago/g, 'lately').trimEnd();
    expect(table.split('\n').map((line) => line.split(/ {2,}/))).toEqual([
      ['SESSION', 'STATE', 'WHY', 'COST', 'UPDATED', 'NEEDS'],
      ['killed', 'crashed', '-', '$0.50', 'lately', 'unknown: charge'],
      ['order', 'paused', 'approval', '$0.75', 'lately', 'approval: refund'],
      ['busy', 'running', '-', '$0.25', 'lately', '-'],
      ['done', 'completed', 'agent_declares_done', '$0.50', 'lately', '-'],
    ]);
    for (const row of await json('ls')) {
      expect(row).toMatchObject(JSON.parse(JSON.stringify(await sessions.status(row.sessionId))));
    }
  });

  test('a live agent takes up an approval, a denial, an answer and a message, and tail sees it all', async () => {
    const { sessions, effects, pause, serve, ended, start, cli, text } = setUp(await newStore());
    const first = await pause('order', 'refund refund ask');
    const next = async (name) => {
      await expect.poll(async () => (await sessions.status('order')).ending?.pending?.[0].name).toBe(name);
      await expect.poll(async () => (await sessions.status('order')).pending.length).toBe(1);
      return (await sessions.status('order')).pending[0].callId;
    };
    serve();
    const tail = start('tail', 'order');
    await expect.poll(() => tail.output.stdout).toContain(`loopwright approve order ${first}`);

    expect(await text('approve', 'order', first, '--input', '{"cents":4950}')).toContain(`Approved refund (${first}).`);
    expect((await cli('deny', 'order', first)).code).toBe(3);
    await text('deny', 'order', await next('refund'), '--reason', 'Once is enough');
    await text('resolve', 'order', await next('ask'), 'Blue');
    await ended('order');
    await text('send', 'order', 'look', 'again');
    await expect.poll(() => tail.output.stdout).toMatch(/Run 2: look again.*completed/s);
    expect(effects).toEqual([
      ['refund', { cents: 4950 }],
      ['look', {}],
    ]);

    await ended('order');
    expect(await text('rm', 'order')).toBe('Removed order\n');
    const { code, stdout, stderr } = await tail.done;
    expect([code, stderr]).toEqual([0, 'The session was removed.\n']);
    expect(stdout).toMatch(
      /← refund ok.*← refund denied: Denied by the user. Once is enough.*← ask ok \(resolved\): Blue/s,
    );
  });

  test('show tells of a crash, and resolve settles the unknown call', async () => {
    const { loop, sessions, effects, crash, text } = setUp(await newStore());
    await crash('killed', 'charge');
    await expect.poll(async () => (await sessions.status('killed')).state).toBe('crashed');
    const [{ callId }] = (await sessions.status('killed')).unknown;
    expect(await text('show', 'killed')).toContain(
      `May or may not have happened: charge\n    {}\n  loopwright resolve killed ${callId} <result>`,
    );
    expect(await text('resolve', 'killed', callId, '--output', '{"paid":true}', '--no-wait')).toContain(
      'No agent has taken it up',
    );
    await loop.resume('killed');
    expect(await text('show', 'killed')).toMatch(
      /crashed, and was taken up again\n.*← charge ok \(resolved.*: \{"paid":true}/,
    );
    expect(effects).toEqual([]);
  });

  test('stop ends a live run, rm spares it, and prune spares what waits', async () => {
    const { loop, pause, hang, cli, text, json } = setUp(await newStore());
    await loop.run('hello', { sessionId: 'done' });
    await pause('order', 'refund');
    const result = await hang('busy');

    expect(await cli('rm', 'done', 'busy')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('busy is running'),
    });
    expect(await json('prune', '--older-than', '1h')).toEqual({ removed: [], dryRun: false });
    expect(await json('prune', '--older-than', '0s', '--dry-run')).toEqual({ removed: ['done'], dryRun: true });
    expect(await text('prune', '--older-than', '0s')).toMatch(/^ {2}done\nRemoved 1 session that last changed before/);
    expect(await text('stop', 'busy')).toBe('Told busy to stop.\nA live agent has the session.\n');
    expect(await result()).toMatchObject({ reason: 'user_interrupted' });
    expect((await cli('stop', 'busy')).code).toBe(3);
    expect((await json('ls')).map(({ sessionId }) => sessionId)).toEqual(['busy', 'order']);
  });
}
