import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { driveLoop, ExecutionLoop, maxRounds, tool, withFiles } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { writeLongRun } from './long-run.mjs';
import { png } from './night-store.mjs';
import { setUp } from './set-up.js';
import { startUi } from './start-ui.js';

/** Resolves to the status. Unlike `fetch`, it sends any header. */
function statusOf({ port }, path, headers, body = '{}') {
  return new Promise((resolve, reject) => {
    request({ host: '127.0.0.1', port, path, method: path.startsWith('/api') ? 'POST' : 'GET', headers, agent: false })
      .on('response', (response) => resolve(response.resume().statusCode))
      .on('error', reject)
      .end(path.startsWith('/api') ? body : undefined);
  });
}

describe('the command', () => {
  test('prints a loopback address with a new token, and refuses a port that is bad or taken', async () => {
    const shop = setUp();
    await shop.loop.run('hello', { sessionId: 'home' });
    const [first, second] = [await startUi(shop), shop.start('ui', '--json')];
    expect(first.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/#token=[\w-]{32}$/);
    await expect.poll(() => second.output.stdout).toMatch(/^\{"url":"http.*"\}\n$/);
    expect(second.output.stdout).not.toContain(first.token);

    expect(await shop.cli('ui', '--port', first.port)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('is in use'),
    });
    for (const port of ['http', '70000', '1.5']) expect((await shop.cli('ui', '--port', port)).code).toBe(2);
    expect((await shop.cli('ui', '--store', join(shop.place, 'typo'))).stderr).toContain('There is no store');
    expect(readdirSync(shop.place)).not.toContain('typo');
  });
});

describe('access', () => {
  test('needs the token, a loopback Host and no foreign Origin, and a refused post does nothing', async () => {
    const shop = setUp();
    const callId = await shop.pause('order', 'refund');
    const ui = await startUi(shop);
    const authorization = `Bearer ${ui.token}`;
    const body = JSON.stringify({ sessionId: 'order', callId, decision: true });
    for (const [headers, status] of [
      [{}, 401],
      [{ authorization: authorization.slice(0, -1) }, 401],
      [{ cookie: `token=${ui.token}` }, 401],
      [{ authorization, host: `other.example:${ui.port}` }, 403],
      [{ authorization, host: `localhost.other.example:${ui.port}` }, 403],
      [{ authorization, origin: 'https://other.example' }, 403],
      [{ authorization, origin: 'http://127.0.0.1:1' }, 403],
      [{ authorization, origin: 'null' }, 403],
    ]) {
      for (const route of ['list', 'decide']) expect(await statusOf(ui, `/api/${route}`, headers, body)).toBe(status);
    }
    expect(await statusOf(ui, '/', { host: 'other.example' })).toBe(403);
    expect((await shop.sessions.status('order')).pending).toHaveLength(1);

    const tunnel = { authorization, host: 'localhost:9000', origin: 'http://localhost:9000' };
    expect(await statusOf(ui, '/api/decide', tunnel, body)).toBe(200);
  });

  test('serves only its four files, under a strict policy, and keeps the licence of what it bundles', async () => {
    const shop = setUp();
    await shop.loop.run('hello', { sessionId: 'home' });
    const ui = await startUi(shop);
    const { headers } = await fetch(ui.url);
    expect(headers.get('content-security-policy')).toMatch(/default-src 'none'.*frame-ancestors 'none'/);
    expect(headers.get('content-security-policy')).not.toMatch(/unsafe|http|\*/);
    expect(headers.get('referrer-policy')).toBe('no-referrer');
    expect(await (await fetch(`${ui.origin}/main.js`)).text()).toMatch(/^\/\*! Includes Preact.*MIT License/s);
    for (const path of ['/../cli/main.js', '/%2e%2e/index.js', '/api/constructor']) {
      expect(await statusOf(ui, path, { authorization: `Bearer ${ui.token}` })).toBe(404);
    }
  });

  test('refuses a body that is too large, of no stated length or malformed, and goes on', async () => {
    const shop = setUp();
    const callId = await shop.pause('order', 'refund');
    const ui = await startUi(shop);
    const authorization = `Bearer ${ui.token}`;
    expect(await statusOf(ui, '/api/list', { authorization, 'content-length': 5_000_000 })).toBe(413);
    expect(await statusOf(ui, '/api/list', { authorization, 'transfer-encoding': 'chunked' })).toBe(413);
    expect(await statusOf(ui, '/api/list', { authorization }, '{"search"')).toBe(400);
    expect((await ui.post('timeline', { sessionId: 7 })).status).toBe(400);
    for (const decision of [undefined, 'yes', { input: { cents: 'all' } }]) {
      expect((await ui.post('decide', { sessionId: 'order', callId, decision })).status).toBe(400);
    }
    expect((await ui.post('send', { sessionId: 'typo', text: 'Hello', messageId: 'm' })).status).toBe(404);
    expect(await ui.ask('list')).toMatchObject({ total: 1, needCount: 1 });
  });
});

describe('the list', () => {
  test('comes in pages, is searched on the server, and loses a need only when that is answered', async () => {
    const shop = setUp();
    for (let n = 0; n < 120; n++) await shop.loop.run(n < 12 ? 'refund' : 'hello', { sessionId: `order-${n}` });
    const { ask } = await startUi(shop);
    const first = await ask('list');
    expect([first.rows.length, first.total, first.needs.length, first.needCount]).toEqual([100, 120, 10, 12]);
    expect(first.rows.slice(0, 13).map(({ needCount }) => needCount)).toEqual([...Array(12).fill(1), 0]);
    expect((await ask('list', { start: 100 })).rows).toHaveLength(20);
    expect((await ask('list', { search: 'ORDER-11', state: 'completed' })).total).toBe(10);
    expect((await ask('list', { search: '.*' })).total).toBe(0);

    await shop.pause('a-newer-one', 'refund');
    await shop.sessions.decide(first.needs[0].sessionId, first.needs[0].callId, false);
    await expect.poll(async () => (await ask('list')).needs.slice(0, 9)).toEqual(first.needs.slice(1));
  });

  test('shows a damaged session beside the others, and keeps what it was waiting for', async () => {
    const shop = setUp();
    await shop.pause('hurt', 'refund');
    const file = join(shop.place, readdirSync(shop.place)[0]);
    await shop.loop.run('hello', { sessionId: 'fine' });
    const { ask } = await startUi(shop);
    expect((await ask('list')).needCount).toBe(1);

    const damaged = readFileSync(file, 'utf8').trim().split('\n').at(-1).replace('approval', 'APPROVAL');
    writeFileSync(file, `\n${damaged}`, { flag: 'a' });
    await expect
      .poll(async () => (await ask('list')).rows.map(({ state }) => state))
      .toEqual(['unreadable', 'completed']);
    expect((await ask('list')).needCount).toBe(1);
    expect((await ask('timeline', { sessionId: 'hurt' })).failure).toMatch(/hurt/);
  });

  test('stops a driver between two rounds', async () => {
    const shop = setUp();
    const driver = driveLoop(shop.loop, { defaultMessage: 'hello', delayMs: 1e9 });
    onTestFinished(() => driver.close());
    await driver.start();
    await shop.loop.run('hello', { sessionId: 'night' });
    const { ask } = await startUi(shop);
    const night = { sessionId: 'night' };
    await expect.poll(async () => (await ask('session', night)).stoppable).toBe('rounds');
    expect([await ask('stop', night), await ask('stop', night)]).toEqual([true, false]);
    expect(await driver.status('night')).toMatchObject({ phase: 'idle', reason: 'aborted' });
    expect((await ask('session', night)).stoppable).toBeUndefined();
  });

  test('tells why a trigger rests, and numbers its rounds', async () => {
    const shop = setUp();
    const trigger = driveLoop(shop.loop, {
      agentId: 'night',
      defaultMessage: 'look',
      delayMs: 0,
      stopWhen: [maxRounds(2)],
    });
    await trigger.run('early', 'hello');
    const { ask } = await startUi(shop);
    await ask('list');
    await trigger.run('late', 'hello');
    await trigger.close();
    const resting = [expect.objectContaining({ agentId: 'night', reason: 'max_rounds' })];
    await expect.poll(async () => (await ask('list')).rows.map(({ triggers }) => triggers)).toEqual([resting, resting]);
    const { steps } = await ask('timeline', { sessionId: 'late' });
    expect(steps.filter(({ kind }) => kind === 'run').map(({ round }) => round)).toEqual([undefined, 1, 2]);
  });
});

describe('a timeline', () => {
  test('of a long session comes in bounded pieces, and a search finds what the pieces cut off', async () => {
    const shop = setUp();
    await writeLongRun(shop.store, 'long', 3000);
    const { ask } = await startUi(shop);
    const view = (more) => ask('timeline', { sessionId: 'long', ...more });
    const { steps, points, ...latest } = await view();
    expect(latest).toMatchObject({ total: 6002, start: 5802 });
    expect([steps.length, steps[0].kind, steps.at(-1).mark]).toEqual([201, 'run', 'end']);
    expect(JSON.stringify(steps)).not.toContain('needle');
    expect(points.length).toBeLessThanOrEqual(240);
    expect(points.at(-1).usage.costUsd).toBe((await shop.sessions.status('long')).usage.costUsd);

    const peak = points.find(({ promptTokens }) => promptTokens === 90_000);
    expect((await view({ place: peak.id })).steps).toContainEqual(expect.objectContaining({ id: peak.id, number: 7 }));
    expect((await view({ onlyMarked: true })).steps.map(({ kind }) => kind)).toEqual(['run', 'mark']);
    const [, found, ...others] = (await view({ search: 'NEEDLE-1500.' })).steps;
    expect([found.found, others]).toEqual([expect.stringMatching(/^….*needle-1500\.$/), []]);
    expect(await ask('step', { sessionId: 'long', id: found.id })).toMatchObject([
      { title: 'Input', value: { page: 1500 } },
      { title: 'Result', value: `${'hay '.repeat(100)}needle-1500.` },
    ]);
  });

  test('starts over when its session is removed and begun again', async () => {
    const shop = setUp();
    await shop.loop.run('look', { sessionId: 'home' });
    const { ask } = await startUi(shop);
    const tasks = async () => (await ask('timeline', { sessionId: 'home' })).steps.filter(({ kind }) => kind === 'run');
    expect(await tasks()).toMatchObject([{ text: 'look' }]);
    await shop.sessions.delete('home');
    await shop.loop.run('look look', { sessionId: 'home' });
    await expect.poll(tasks).toMatchObject([{ text: 'look look', iterations: 3 }]);
  });

  test('gives a raster image as its bytes, and no other file', async () => {
    const shop = setUp();
    const file = (mediaType, bytes) => ({ mediaType, data: Buffer.from(bytes).toString('base64') });
    const files = [file('image/png', png()), file('image/svg+xml', '<svg/>'), file('text/html', '<p>')];
    const tools = { plot: tool({ execute: () => withFiles('Plotted', files) }) };
    const model = scriptedModel([{ call: 'plot' }, 'Done']);
    await new ExecutionLoop({ model, tools, store: shop.store }).run('Plot', { sessionId: 'plot' });
    const { ask, post } = await startUi(shop);
    const { id } = (await ask('timeline', { sessionId: 'plot' })).steps.find(({ kind }) => kind === 'call');
    const [raster, ...others] = (await ask('step', { sessionId: 'plot', id }))[1].files;
    expect(others).toEqual([
      { mediaType: 'image/svg+xml', bytes: 6 },
      { mediaType: 'text/html', bytes: 3 },
    ]);
    expect(Buffer.from(await (await post('image', raster.image)).arrayBuffer())).toEqual(png());
    for (const index of [1, 2, 3]) expect((await post('image', { ...raster.image, index })).status).toBe(404);
  });

  test.for(['journal-v1', 'journal-v2'])('opens every step of every session in %s', async (fixture) => {
    const shop = setUp();
    cpSync(join('test/fixtures', fixture), shop.place, { recursive: true });
    const { ask } = await startUi(shop);
    const { rows } = await ask('list');
    expect(rows.length).toBeGreaterThan(0);
    for (const { sessionId } of rows) {
      const { steps, failure } = await ask('timeline', { sessionId });
      expect(failure).toBeUndefined();
      for (const { id } of steps) expect((await ask('step', { sessionId, id }))[0]).toHaveProperty('title');
    }
  });
});
