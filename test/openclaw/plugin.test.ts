import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { FileCheckpointStore } from 'loopwright/node';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { tempDir } from '../support/temp-dir.js';
import { ID, MAIN, startHost } from './fake-host.js';

const HOUR = 3_600_000;
const GROUP = 'agent:reviewer:telegram:group:-100';
const logged = (host, text, agentId = 'reviewer') => expect.poll(() => host.log(agentId)).toContain(text);
const stopFile = (host) => join(host.stateDir, `${ID}.reviewer.stop`);

describe('the loop', () => {
  test("sends each agent its message, for delivery to the user's chat, until DONE", async () => {
    const host = await startHost({ agents: { Reviewer: 'Next' }, defaultMessage: 'Default' });
    host.answer(() => (host.sent.length < 2 ? {} : { text: 'DONE' }));
    host.run({ attempts: 3 });
    await logged(host, 'skipped-stop-token');
    host.run({ sessionKey: 'agent:builder:main' });
    await logged(host, 'skipped-stop-token', 'builder');
    expect(host.sent.map(({ message }) => message)).toEqual(['Next', 'Next', 'Default']);
    expect(host.sent[0]).toMatchObject({ sessionKey: MAIN, deliver: true, bestEffortDeliver: true });
  });

  test('sees DONE at the end of a reply that the lifecycle event cuts short', async () => {
    const host = await startHost();
    host.run({ text: `${'word '.repeat(2000)}\nDONE` });
    await logged(host, 'skipped-stop-token');
  });

  test.for([
    ['a heartbeat', { trigger: 'heartbeat' }],
    ['a cron job', { trigger: 'cron' }],
    ['a subagent', { sessionKey: 'agent:reviewer:subagent:1' }],
    ["a subagent's announcement", { runId: 'announce:1' }],
    ['a message from another session', { inputProvenance: { kind: 'inter_session' } }],
    ['a group chat', { sessionKey: GROUP }],
    ['an agent with no message', { sessionKey: 'agent:constructor:main' }],
  ])('%s starts no loop', async ([, run]) => {
    const host = await startHost();
    host.run(run);
    host.run({ sessionKey: 'agent:reviewer:other', text: 'DONE' });
    await logged(host, 'skipped-stop-token');
    expect((await host.cli('status')).text.split('\n')).toEqual([
      'reviewer: on',
      expect.stringContaining('reviewer:other'),
    ]);
    expect(host.sent).toEqual([]);
  });

  test.for([
    ['dashboard:1', { createdVia: 'spawn' }, false],
    ['dashboard:1', { createdVia: 'operator', createdActor: { type: 'agent' } }, false],
    ['boot:1', { createdVia: 'run' }, false],
    ['internal-session-effects:1', {}, false],
    ['openai-user:direct:1', {}, false],
    ['a-new-kind:1', { createdVia: 'a-new-way' }, false],
    ['dashboard:1', { createdVia: 'operator' }, true],
    ['voice:1', { createdVia: 'talk', createdActor: { type: 'human' } }, true],
    ['main', { createdVia: 'cron' }, true],
    ['main:thread:1', {}, true],
    ['direct:1', {}, true],
    ['telegram:work:direct:1', {}, true],
  ])("the session %s, made as %j, is a person's: %s", async ([rest, entry, loops]) => {
    const sessionKey = `agent:reviewer:${rest}`;
    const host = await startHost({ delayMs: HOUR }, { sessions: { [sessionKey]: entry } });
    host.say('Hello', { sessionKey });
    host.run({ sessionKey });
    await expect.poll(() => host.chat('status', { sessionKey })).toContain(loops ? 'next message' : 'not known to be');
    await host.stop();
    expect(host.log().includes('countdown-started')).toBe(loops);
  });

  test('a group loops if configured, and no longer once that is taken back', async () => {
    const first = await startHost({ groups: true, delayMs: HOUR });
    first.run({ sessionKey: GROUP });
    await logged(first, 'countdown-started');
    await first.stop();
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 2 * HOUR, shouldAdvanceTime: true });
    onTestFinished(() => vi.useRealTimers());
    const later = await startHost({}, { stateDir: first.stateDir });
    await logged(later, 'reason="not_configured"');
    expect(later.sent).toEqual([]);
  });

  test('an announcement continues a loop, and does not reset its counts', async () => {
    const host = await startHost({ maxRounds: 1 });
    host.answer(() => ({ text: '' }));
    host.run();
    await logged(host, 'skipped-no-assistant-text');
    host.run({ runId: 'announce:1' });
    await logged(host, 'reason="max_rounds"');
  });

  test('an announcement that ends during a round leaves the round to its own reply', async () => {
    const host = await startHost();
    host.run();
    await logged(host, 'message-sent');
    host.run({ runId: 'announce:1', usage: { input: 7 } });
    await expect.poll(() => host.chat('status')).toContain('sent; rounds: 1, tokens: 7');
    host.run({ runId: host.sent[0].idempotencyKey, text: 'DONE' });
    await logged(host, 'skipped-stop-token');
    expect(host.sent).toHaveLength(1);
  });

  test("a run that takes a round's place answers it", async () => {
    const host = await startHost();
    host.answer(() => ({ data: { phase: 'error', stopReason: 'superseded' } }));
    host.run();
    await logged(host, 'message-sent');
    host.run({ runId: 'announce:1', text: 'DONE' });
    await logged(host, 'skipped-stop-token');
  });

  test('a countdown outlives a command, a heartbeat and a reload, but not a message', async () => {
    const first = await startHost({ delayMs: HOUR });
    first.run();
    await logged(first, 'countdown-started');
    first.say('/status');
    first.run({ trigger: 'heartbeat', text: 'HEARTBEAT_OK' });
    await first.stop();
    const host = await startHost({}, { stateDir: first.stateDir });
    expect(await host.chat('')).toContain('next message in');
    host.say('Wait');
    await logged(host, 'countdown-cancelled');
  });

  test.for([
    ['/stop', (host) => host.say('/stop')],
    ['/new', (host) => host.hooks.before_reset({}, { sessionKey: MAIN })],
    ['an abort', (host) => host.run({ data: { phase: 'error', aborted: true, stopReason: 'aborted' } })],
  ])('%s disarms it', async ([, act]) => {
    const host = await startHost({ delayMs: HOUR });
    host.run();
    await logged(host, 'countdown-started');
    act(host);
    await logged(host, 'skipped-aborted');
  });

  test.for([
    ['a provider error', { text: 'DONE', data: { phase: 'error', error: 'HTTP 500' } }],
    ['a timeout', { data: { phase: 'error', aborted: true, stopReason: 'timeout' } }],
    ['an error before any hook', { attempts: 0, data: { phase: 'error' } }],
  ])('%s fails the round', async ([, run]) => {
    const host = await startHost();
    host.answer(() => run);
    host.run();
    await logged(host, 'reason="failed_rounds"');
    expect(host.sent).toHaveLength(3);
  });

  test('a round that ended during a reload is caught up with', async () => {
    const first = await startHost();
    first.answer(() => ({ data: { executionSettled: false } }));
    first.run();
    await logged(first, 'message-sent');
    await first.stop();
    const endings = { [first.sent[0].idempotencyKey]: { status: 'ok', endedAt: 1, terminalReply: { text: 'More' } } };
    await logged(await startHost({}, { stateDir: first.stateDir, endings }), 'round=2');
  });

  test('a round that a restart cut off goes on when OpenClaw finishes it', async () => {
    const first = await startHost();
    first.answer(() => ({ data: { phase: 'error', aborted: true, stopReason: 'restart' } }));
    first.run();
    await logged(first, 'message-sent');
    await first.stop();
    const host = await startHost({}, { stateDir: first.stateDir });
    await logged(host, 'reason="unanswered"');
    host.run({ inputProvenance: { kind: 'internal_system' } });
    await logged(host, 'round=2');
  });

  test.for([
    [{}, () => ({ text: 'Same' }), 'no_progress', 4],
    [
      { maxRounds: 6 },
      (n) => ({ text: 'Same', parts: [{ type: 'toolCall', name: 'ls', arguments: n }] }),
      'max_rounds',
      6,
    ],
    [{ maxRounds: 6, maxRoundsWithoutProgress: 'unlimited' }, () => ({ text: 'Same' }), 'max_rounds', 6],
    [{ maxTokens: 300 }, () => ({ usage: { input: 50, cacheRead: 40, output: 10 } }), 'max_tokens', 3],
    [{ maxCostUsd: 1 }, () => ({ usage: { input: 1, cost: { total: 0.5 } } }), 'max_cost', 2],
    [{ maxCostUsd: 1 }, () => ({ usage: { input: 1, cost: { total: 0 } } }), 'max_cost', 1],
  ])('the limits %j park it (%#)', async ([settings, run, reason, rounds]) => {
    const host = await startHost(settings);
    host.answer(() => run(host.sent.length));
    await host.chat('resume');
    await logged(host, `reason="${reason}"`);
    expect(host.sent).toHaveLength(rounds);
  });

  test("a workspace steers its own agent and no other's", async () => {
    const dir = tempDir();
    writeFileSync(join(dir, 'FEATURES.json'), '[{"id":"a","description":"A","status":"passing"}]');
    writeFileSync(join(dir, 'TASKS.md'), '- [x] a');
    const workspaces = { reviewer: { dir, verifyCommand: 'test -f "$FEATURE_ID"' } };
    const host = await startHost({ workspaces, defaultMessage: 'Default' });
    host.answer(() => {
      writeFileSync(join(dir, 'a'), '');
      writeFileSync(join(dir, 'FEATURES.json'), '[{"id":"a","description":"A","status":"passing"}]');
    });
    host.run({ text: 'DONE' });
    await logged(host, 'reason="all_features_pass"');
    expect(host.sent).toMatchObject([
      { message: expect.stringMatching(/set back to failing.*\n\nNext\n\n.*work is left/s) },
    ]);
    host.answer(() => ({ text: 'DONE' }));
    host.run({ sessionKey: 'agent:builder:main' });
    await logged(host, 'skipped-stop-token', 'builder');
  });

  test.for([
    [1, 'tasks_set_aside'],
    ['unlimited', 'no_progress'],
  ])('a workspace works from the files that it names, with setAsideAfter %s', async ([setAsideAfter, reason]) => {
    const dir = tempDir();
    writeFileSync(join(dir, 'prd.json'), '[{"name":"a","passes":false}]');
    writeFileSync(join(dir, 'TODO.md'), '- [ ] a');
    const reviewer = { dir, taskFile: 'TODO.md', featureFile: 'prd.json', setAsideAfter };
    const host = await startHost({ workspaces: { reviewer } });
    host.answer(() => ({ text: 'Tried' }));
    host.run();
    await logged(host, `reason="${reason}"`);
    expect(host.sent[0].message).toContain('Read TODO.md and prd.json');
  });
});

describe('sending', () => {
  const failure = (name, fields) => Object.assign(new Error('closed after plain words'), { name, ...fields });
  const RESTARTING = failure('GatewayClientRequestError', { code: 'UNAVAILABLE', retryable: true });
  const DROPPED = failure('GatewayTransportError', { kind: 'closed', code: 1006 });

  test.for([
    ['is restarting', RESTARTING],
    ['is not listening', failure('GatewayTransportError', { kind: 'closed' })],
  ])('while the gateway %s, a send is retried under the same key, and no log gets the token', async ([, error]) => {
    const host = await startHost({}, { config: { gateway: { auth: { token: 'plain words' } } } });
    host.onSend = () => host.sent.length > 1 || Promise.reject(error);
    host.run();
    await logged(host, 'message-sent');
    expect(host.sent[1]).toEqual(host.sent[0]);
    expect(host.log()).toContain('error="closed after [redacted]"');
  });

  test('a gateway that drops connections as it starts gets the round once it answers', async () => {
    const host = await startHost();
    host.onWait = vi.fn().mockRejectedValueOnce(DROPPED);
    host.run();
    await logged(host, 'message-sent');
    expect([host.onWait.mock.calls.length, host.sent.length]).toEqual([2, 1]);
  });

  test.for([DROPPED, failure('GatewayTransportError', { kind: 'timeout' })])(
    'a round that may have arrived is not sent again, and goes on if it did (%#)',
    async (error) => {
      const host = await startHost();
      host.onSend = () => Promise.reject(error);
      host.run();
      await logged(host, 'reason="unanswered"');
      host.run({ runId: host.sent[0].idempotencyKey, text: 'DONE' });
      await logged(host, 'skipped-stop-token');
      expect(host.sent).toHaveLength(1);
    },
  );

  test('a round that a stopping gateway refused is sent after the restart', async () => {
    const first = await startHost();
    first.onSend = () => Promise.reject(RESTARTING);
    first.run();
    await expect.poll(() => first.sent.length).toBeGreaterThan(0);
    await first.stop();
    const host = await startHost({}, { stateDir: first.stateDir });
    await logged(host, 'message-sent');
    expect(host.sent).toEqual([first.sent[0]]);
  });

  test.for([
    [{ mode: 'remote' }, 0],
    [{}, 1],
  ])('with no way into the gateway %j, it parks and says so', async ([gateway, attempts]) => {
    const host = await startHost({}, { config: { gateway } });
    host.onSend = () => Promise.reject(Object.assign(new Error('No'), { name: 'GatewayCredentialsRequiredError' }));
    host.run();
    await logged(host, 'skipped-no-gateway-config');
    expect([host.sent.length, host.errors]).toEqual([attempts, [expect.stringMatching(/gateway\.(mode|auth)/)]]);
  });
});

describe('standing down', () => {
  const RIVAL = 'agent-reply-trigger';

  test.for([
    [{ entries: { [ID]: {} } }, `config set plugins.entries.${ID}.hooks.allowConversationAccess true`],
    [{ entries: { [RIVAL]: { enabled: true } } }, `plugins disable ${RIVAL}`],
  ])('under %j it says why, and sends nothing', async ([plugins, fix]) => {
    const host = await startHost({}, { config: { plugins } });
    host.run();
    expect(host.errors).toEqual([expect.stringContaining(fix)]);
    expect(await host.chat('resume')).toContain(fix);
    expect([host.sent, host.log()]).toEqual([[], '']);
  });

  test.for([
    [{}, 1],
    [{ entries: { [RIVAL]: { enabled: false } } }, 0],
    [{ allow: [ID] }, 0],
    [{ deny: [RIVAL] }, 0],
  ])('a rival in extensions/ under %j gives %i complaints', async ([plugins, complaints]) => {
    const stateDir = tempDir();
    mkdirSync(join(stateDir, 'extensions', RIVAL), { recursive: true });
    expect((await startHost({}, { config: { plugins }, stateDir })).errors).toHaveLength(complaints);
  });

  test.for([{ delay: 5 }, { maxRounds: -1 }, { workspaces: { reviewer: { dir: 'relative' } } }])(
    'refuses %j',
    async (settings) => {
      await expect(startHost(settings)).rejects.toThrow(Object.keys(settings)[0]);
    },
  );
});

describe('the commands', () => {
  test('pause and resume work through the stop file', async () => {
    const host = await startHost();
    expect(await host.chat(' Pause ')).toContain('Paused reviewer');
    host.run();
    await logged(host, 'skipped-stop-flag');
    expect(await host.chat('status')).toMatch(/reviewer: paused by its stop file\n {2}agent:reviewer:main: stopped/);
    expect(await host.cli('resume', 'Reviewer', {})).toEqual({ text: 'Resumed reviewer.', exitCode: 0 });
    await logged(host, 'message-sent');
  });

  test('a sender who may not give commands changes nothing', async () => {
    const host = await startHost({ delayMs: HOUR });
    host.run();
    await logged(host, 'countdown-started');
    host.say('/stop', { senderId: 'guest' });
    expect(await host.chat('pause', { isAuthorizedSender: false })).toContain('not allowed');
    expect(existsSync(stopFile(host))).toBe(false);
    await host.cli('pause', 'reviewer');
    await host.chat('resume', { isAuthorizedSender: false });
    expect(await host.chat('status')).toMatch(/paused by its stop file.*next message in/s);
  });

  test('the CLI wakes parked sessions, and an idle one only by name', async () => {
    const host = await startHost({ maxRounds: 1 });
    host.answer(() => ({}));
    host.run({ sessionKey: 'agent:reviewer:old', text: 'DONE' });
    host.run();
    await logged(host, 'max_rounds');
    await host.cli('resume', 'reviewer', {});
    await expect.poll(() => host.sent.length).toBe(2);
    await host.cli('resume', 'reviewer', { session: 'agent:reviewer:old' });
    await expect.poll(() => host.sent.map(({ sessionKey }) => sessionKey)).toEqual([MAIN, MAIN, 'agent:reviewer:old']);
  });

  test.for([
    ['in the chat', (host) => host.chat('resume')],
    ['in a terminal', (host) => host.cli('resume', 'reviewer', {})],
  ])('a spent budget is refilled by resume %s, and not by a restart', async ([, resume]) => {
    const spend = () => ({ usage: { input: 100 } });
    const first = await startHost({ maxTokens: 200 });
    first.answer(spend);
    first.run(spend());
    await logged(first, 'reason="max_tokens"');
    await first.stop();
    const host = await startHost({ maxTokens: 200 }, { stateDir: first.stateDir });
    host.answer(spend);
    expect(await host.chat('status')).toMatch(/parked \(max_tokens.*tokens: 200/);
    await resume(host);
    await expect.poll(() => host.log().match(/reason="max_tokens"/g)).toHaveLength(2);
    expect(host.sent).toHaveLength(2);
  });

  test('resume wakes a session whose message began no run, and leaves a run under way alone', async () => {
    const host = await startHost();
    const busy = { runId: 'busy', sessionKey: 'agent:reviewer:busy', trigger: 'user' };
    const sessionKey = 'agent:reviewer:waiting';
    host.hooks.before_agent_run({}, busy);
    host.say('Hello', { sessionKey });
    await host.chat('resume', busy);
    await host.chat('resume', { sessionKey });
    await logged(host, 'message-sent');
    expect(host.sent).toMatchObject([{ sessionKey }]);
    expect(await host.chat('status', busy)).toContain('working');
    host.run({ ...busy, text: 'DONE' });
    await logged(host, 'skipped-stop-token');
  });

  test('a damaged session is reported, and holds up no other', async () => {
    const stateDir = tempDir();
    const sessionKey = 'agent:reviewer:damaged';
    const key = `$loopwright/trigger/${JSON.stringify(['reviewer', sessionKey])}`;
    await new FileCheckpointStore(join(stateDir, ID, 'sessions')).append(key, 0, [{ v: 1, epoch: 'e', type: '?' }]);
    const host = await startHost({ maxRounds: 1 }, { stateDir });
    host.answer(() => ({}));
    host.run();
    await logged(host, 'max_rounds');
    expect((await host.cli('status')).text).toMatch(/damaged: unreadable: .*\n.*main: parked \(max_rounds/);
    expect((await host.cli('resume', 'reviewer', {})).text).toMatch(/^Resumed reviewer\.\n.*damaged: unreadable/);
    await expect.poll(() => host.sent.length).toBe(2);
    expect(await host.chat('status', { sessionKey })).toContain('is damaged');
  });

  /** Restarts the plugin after `spoil` has been at the records of a session in its countdown. */
  async function spoiled(spoil, sessionKey = MAIN) {
    const first = await startHost({ delayMs: HOUR });
    first.run({ sessionKey });
    await logged(first, 'countdown-started');
    await first.stop();
    const dir = join(first.stateDir, ID, 'sessions');
    const store = new FileCheckpointStore(dir);
    const key = `$loopwright/trigger/${JSON.stringify(['reviewer', sessionKey])}`;
    const records = await store.load(key);
    const path = join(dir, readdirSync(dir)[0]);
    await spoil({ path, add: (change) => store.append(key, records.length, [{ ...records[0], ...change }]) });
    return { host: await startHost({}, { stateDir: first.stateDir }), path };
  }
  const changeByte = ({ path }) => writeFileSync(path, readFileSync(path, 'utf8').replace('"reply"', '"replx"'));

  test.for([
    ['a changed byte', changeByte],
    ['an overwritten file', ({ path }) => writeFileSync(path, 'hello')],
    ['a malformed record', ({ add }) => add({ type: '?' })],
  ])('after %s, the chat and the log give a step that works', async ([, spoil]) => {
    const { host } = await spoiled(spoil);
    const step = `send /autoloop resume in its chat, or run: openclaw autoloop resume reviewer --session ${MAIN}`;
    host.run();
    await expect.poll(() => host.errors).toEqual([expect.stringContaining(step), expect.stringContaining(step)]);
    expect(await host.chat('status')).toContain(step);
    expect(await host.chat('resume')).toContain('damaged records were deleted');
    await logged(host, 'message-sent');
  });

  test('the command that status gives for a damaged session can be pasted into a shell', async () => {
    const sessionKey = "agent:reviewer:it's $HOME";
    const { host } = await spoiled(changeByte, sessionKey);
    const [, typed] = /run: openclaw autoloop (.*)$/.exec((await host.cli('status')).text);
    const words = execFileSync('sh', ['-c', `printf '%s\\n' ${typed}`], { encoding: 'utf8' });
    const [command, agent, , session] = words.split('\n');
    expect((await host.cli(command, agent, { session })).exitCode).toBe(0);
    await expect.poll(() => host.sent).toMatchObject([{ sessionKey }]);
  });

  test('mending a damaged session leaves its run under way to finish', async () => {
    const { host } = await spoiled(changeByte);
    host.hooks.before_agent_run({}, { runId: 'busy', sessionKey: MAIN, trigger: 'user' });
    await host.chat('resume');
    expect(await host.chat('status')).toContain('working');
    host.run({ runId: 'busy', text: 'DONE' });
    await logged(host, 'skipped-stop-token');
    expect(host.sent).toEqual([]);
  });

  test('resume keeps the records of a newer version', async () => {
    const { host, path } = await spoiled(({ add }) => add({ v: 99 }));
    const before = readFileSync(path, 'utf8');
    const refusal = { text: expect.stringMatching(/Upgrade loopwright$/), exitCode: 1 };
    expect(await host.cli('resume', 'reviewer', { session: MAIN })).toEqual(refusal);
    expect(readFileSync(path, 'utf8')).toBe(before);
  });

  test("the CLI creates an agent's workspace, and refuses what it does not know", async () => {
    const host = await startHost();
    expect((await host.cli('init', 'builder')).text).toContain('created WORK.md');
    expect(existsSync(join(host.stateDir, 'workspace-builder', 'WORK.md'))).toBe(true);
    expect(await host.cli('pause', 'davd')).toEqual({
      text: expect.stringContaining('reviewer, builder'),
      exitCode: 1,
    });
    expect((await host.cli('accept-removals', 'builder')).text).toContain('Accepted');
    expect(await host.cli('forget', 'builder', 'x')).toEqual({ text: 'No feature "x" was ever seen', exitCode: 1 });
    expect((await host.cli('resume', 'reviewer', { session: 'agent:builder:main' })).exitCode).toBe(1);
  });
});

test('the built folder imports nothing but Node and the SDK, and its manifest has the config', () => {
  const bundle = readFileSync('dist/plugin/index.js', 'utf8');
  const imports = [...bundle.matchAll(/(?:^import [^"]*|\bimport\()"([^"]+)"/gm)].map(([, name]) => name);
  expect(imports).toContain('openclaw/plugin-sdk/gateway-runtime');
  expect(imports.filter((name) => !/^(node:|openclaw\/plugin-sdk\/)/.test(name))).toEqual([]);
  expect(JSON.parse(readFileSync('dist/plugin/openclaw.plugin.json', 'utf8'))).toMatchObject({
    id: ID,
    configSchema: { additionalProperties: false, properties: { delayMs: { type: 'number' } } },
  });
});
