// The tests of one `describe` share a gateway, which is slow to boot, and run in order.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import {
  appendFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { Gateway } from './gateway.ts';
import { type MockModel, type Reply, startMockModel } from './mock-model.ts';
import { type MockTelegram, startMockTelegram } from './mock-telegram.ts';

const ID = 'autonomous-loop';
const ROOT = join(import.meta.dirname, '../..');
const PLUGIN = join(ROOT, 'dist/plugin');
const OWNER = 4242;
/** May talk to the agent, but not give it commands. */
const GUEST = 4343;

const MANUAL = readFileSync(join(ROOT, 'docs/openclaw.md'), 'utf8');
const [documented, documentedWorkspaces] = [...MANUAL.matchAll(/```json\n(.*?)```/gs)].map(([, json = '']) =>
  JSON.parse(json),
);
const { defaultMessage, agents } = documented.plugins.entries[ID].config;

let model: MockModel;
let gateway: Gateway;

const logOf = (agent: string): string[] => gateway.read(`logs/${ID}-${agent}.log`).split('\n').filter(Boolean);
const stopFile = (agent: string): string => join(gateway.stateDir, `${ID}.${agent}.stop`);
const prompted = (text: string): number => model.turns.filter(({ prompt }) => prompt.includes(text)).length;
const setEntry = (entry: object): void => gateway.configure({ plugins: { entries: { [ID]: entry } } });
const write = (agent: string, message: string): Promise<unknown> =>
  gateway.call('chat.send', { sessionKey: `agent:${agent}:main`, message, idempotencyKey: randomUUID() });

/** Follows an agent's log from this moment on. */
function follow(agent: string): { events(): string[]; until(text: string): Promise<void> } {
  const start = logOf(agent).length;
  const lines = (): string[] => logOf(agent).slice(start);
  return {
    events: () => lines().map((line) => line.split(' ')[1] ?? ''),
    until: (text) =>
      gateway
        .until(`${agent}'s log has ${text}`, () => lines().some((line) => line.includes(text)))
        .catch((cause) => Promise.reject(new Error(`The log has:\n${lines().join('\n')}`, { cause }))),
  };
}

/** The model gives these replies in turn, and then says `DONE`. */
function replies(...script: Reply[]): void {
  model.turns.length = 0;
  model.script = () => script.shift() ?? 'DONE';
}

const RELOADED = /hot reload applied|config reload failed/;

/** Changes the plugin's config, and waits until it applies. OpenClaw may refuse while a run holds the plugin. */
async function reload(config: object): Promise<void> {
  for (let attempt = 0; attempt < 20; attempt++) {
    const start = gateway.output.length;
    // A budget that is never reached makes each attempt a change.
    setEntry({ config: { ...config, maxElapsedMs: Date.now() } });
    await gateway.until('the config is reloaded', () => RELOADED.test(gateway.output.slice(start)));
    if (gateway.output.includes('hot reload applied', start)) return;
    await sleep(2000);
  }
  assert.fail(`The config was never reloaded.\n${gateway.output.slice(-2000)}`);
}

/** Adds the package to a project with pnpm, and takes the manual's steps from there. */
async function installFromPnpm(): Promise<void> {
  const run = (cwd: string, program: string, ...args: string[]): string =>
    execFileSync(program, args, { cwd, encoding: 'utf8', stdio: 'pipe' });
  const { home } = gateway;
  const packed = run(ROOT, 'npm', 'pack', '--silent', '--ignore-scripts', '--pack-destination', home);
  writeFileSync(join(home, 'package.json'), '{}');
  const store = ['--store-dir', join(home, 'store'), '--package-import-method', 'hardlink'];
  const pnpm = join(import.meta.dirname, 'node_modules/.bin/pnpm');
  run(home, pnpm, 'add', '--ignore-scripts', ...store, `./${packed.trim().split('\n').at(-1)}`);
  assert.ok(statSync(join(home, 'node_modules/loopwright/dist/plugin/index.js')).nlink > 1);

  const [, copy = '', install = ''] = /^(cp .*)\nopenclaw (plugins install .*)$/m.exec(MANUAL) ?? [];
  run(home, 'sh', '-c', copy);
  await gateway.cli(...install.split(' '), '--force', '--accept-capabilities');
  for (const name of ['node_modules', ID]) rmSync(join(home, name), { recursive: true });
}

before(async () => {
  model = await startMockModel();
});
after(() => model.close());

describe('copied into extensions/, with the config from the manual', () => {
  let telegram: MockTelegram;
  const inChat = (text: string): Promise<void> =>
    gateway.until(`the chat has "${text}"`, () => telegram.received.some((message) => message.includes(text)));
  const command = (text: string, answer: string, user: number = OWNER): Promise<void> => {
    telegram.received.length = 0;
    telegram.say(user, text);
    return inChat(answer);
  };

  before(async () => {
    telegram = await startMockTelegram();
    gateway = await Gateway.create(`${model.url}/v1`);
    cpSync(PLUGIN, join(gateway.stateDir, 'extensions', ID), { recursive: true });
    gateway.configure(documented);
    const access = { dmPolicy: 'allowlist', allowFrom: [`${OWNER}`, `${GUEST}`] };
    gateway.configure({
      plugins: { allow: [ID, 'telegram'] },
      bindings: [{ agentId: 'reviewer', match: { channel: 'telegram' } }],
      commands: { allowFrom: { telegram: [`${OWNER}`] } },
      channels: {
        telegram: {
          enabled: true,
          botToken: '1000:mock',
          apiRoot: telegram.url,
          streaming: { mode: 'off' },
          ...access,
        },
      },
    });
    await gateway.start();
  });
  after(async () => {
    await gateway.remove();
    telegram.close();
  });

  test('plugins info shows it', async () => {
    assert.match(await gateway.cli('plugins', 'info', ID), /Autonomous Loop/);
  });

  test('a countdown survives kill -9, and its round reaches the chat', async () => {
    const log = follow('reviewer');
    replies('On it', 'Reviewed after the restart\nDONE');
    telegram.say(OWNER, 'Begin');
    await log.until('delayMs=30000');
    await inChat('On it');
    await gateway.kill();
    assert.deepEqual(log.events(), ['countdown-started']);

    await gateway.start();
    await log.until('skipped-stop-token');
    await inChat('Reviewed after the restart');
    assert.equal(prompted(agents.reviewer), 1);
  });

  test('a countdown survives a config reload, heeds a stop file, and sends once', async () => {
    const log = follow('reviewer');
    replies('Working');
    telegram.say(OWNER, 'Go on');
    await log.until('countdown-started');
    writeFileSync(stopFile('reviewer'), '');
    await reload({ delayMs: 300, agents: { reviewer: 'Reloaded message' } });
    await log.until('stop-file-detected');
    assert.equal(model.turns.length, 1);

    rmSync(stopFile('reviewer'));
    await log.until('skipped-stop-token');
    assert.deepEqual([prompted('Reloaded message'), prompted(agents.reviewer)], [1, 0]);
    assert.equal(log.events().filter((event) => event === 'stop-file-detected').length, 1);
  });

  test('two agents loop side by side, each with its own message, until DONE', async () => {
    const [reviewer, builder] = [follow('reviewer'), follow('builder')];
    replies();
    model.script = ({ prompt }) => {
      if (prompt.includes('Start')) return 'Starting';
      if (prompt.includes('Reloaded message')) {
        const round = prompted('Reloaded message');
        return round < 3 ? `Reviewer is not DONE yet, round ${round}` : 'Reviewer has finished\n\n**DONE**';
      }
      // Longer than the text that OpenClaw puts in its lifecycle event.
      return prompted(defaultMessage) < 2 ? `Step ${model.turns.length}` : `${'All is well. '.repeat(500)}\nDONE`;
    };
    telegram.say(OWNER, 'Start');
    await write('builder', 'Start');
    await Promise.all([reviewer.until('skipped-stop-token'), builder.until('skipped-stop-token')]);
    assert.deepEqual([prompted('Reloaded message'), prompted(defaultMessage)], [3, 2]);
    for (const text of ['round 1', 'round 2', 'Reviewer has finished']) await inChat(text);
  });

  test('the chat command pauses and resumes, without the model', async () => {
    const log = follow('reviewer');
    replies('Answered while paused');
    await command('/autoloop pause', 'Paused reviewer');
    telegram.say(OWNER, 'One question');
    await log.until('skipped-stop-flag');
    await command('/autoloop status', 'paused by its stop file');
    assert.equal(model.turns.length, 1);
    await command('/autoloop resume', 'Resumed reviewer');
    await log.until('skipped-stop-token');
    assert.equal(model.turns.length, 2);
  });

  test('the CLI pauses, shows and resumes', async () => {
    const log = follow('builder');
    replies({ tool: 'ls', input: { path: '.' } }, 'Listed');
    assert.match(await gateway.cli('autoloop', 'pause', 'builder'), /Paused builder/);
    await write('builder', 'List the files');
    await log.until('skipped-stop-flag');
    const status = await gateway.cli('autoloop', 'status');
    assert.match(status, /builder: paused by its stop file\n {2}agent:builder:main: stopped; rounds: 0, tokens: 220/);
    assert.match(status, /reviewer: on\n {2}agent:reviewer:main: idle \(stop_token/);
    assert.match(await gateway.cli('autoloop', 'resume', 'builder'), /Resumed builder/);
    await log.until('skipped-stop-token');
  });

  test('an abort in mid-round disarms the loop', async () => {
    const log = follow('builder');
    replies();
    model.script = ({ prompt }) => (prompt.includes(defaultMessage) ? new Promise(() => {}) : 'Starting');
    await write('builder', 'Start');
    await gateway.until('the round reaches the model', () => prompted(defaultMessage));
    await gateway.call('chat.abort', { sessionKey: 'agent:builder:main' });
    await log.until('skipped-aborted');
  });

  test('a workspace goes from empty to passing, and a false claim is fed back', async () => {
    await reload(documentedWorkspaces);
    const [dir = ''] = (await gateway.cli('autoloop', 'init', 'builder')).match(/^\/.*$/m) ?? [];
    assert.ok(dir.startsWith(gateway.home) && existsSync(join(dir, 'WORK.md')));
    writeFileSync(join(dir, 'verify.sh'), 'test -f "$1.txt" || { echo "no $1.txt"; exit 1; }');
    const report = (status: string, box: string): void => {
      writeFileSync(join(dir, 'FEATURES.json'), JSON.stringify([{ id: 'add', description: 'Adds', status }]));
      writeFileSync(join(dir, 'TASKS.md'), `- [${box}] Write add`);
    };
    const log = follow('builder');
    replies();
    model.script = ({ prompt }) => {
      if (prompt.includes('first round')) report('failing', ' ');
      if (prompt.includes('no add.txt')) writeFileSync(join(dir, 'add.txt'), '');
      if (/Write add|no add\.txt/.test(prompt)) report('passing', 'x');
      return prompt.includes('Write add') ? 'DONE' : 'Did it';
    };
    await write('builder', 'Build it');
    await log.until('reason="all_features_pass"');
    assert.deepEqual([prompted('A command-line calculator'), prompted('no add.txt')], [3, 1]);
  });

  test("a guest's /stop leaves a countdown alone, and the owner's ends it", async () => {
    await reload({ delayMs: 3_600_000 });
    const log = follow('reviewer');
    replies('Working');
    telegram.say(OWNER, 'Go on');
    await log.until('countdown-started');
    telegram.say(GUEST, '/stop');
    telegram.say(GUEST, '/autoloop pause');
    await command('/autoloop status', 'next message in');
    assert.equal(existsSync(stopFile('reviewer')), false);
    assert.deepEqual(log.events(), ['countdown-started']);
    telegram.say(OWNER, '/stop');
    await log.until('skipped-aborted');
    await reload({ delayMs: 300 });
  });

  test('provider errors fail their rounds, and three in a row park the session', async () => {
    const log = follow('reviewer');
    replies();
    model.script = ({ prompt }) => (prompt.includes('Reloaded message') ? { status: 401 } : 'Starting');
    telegram.say(OWNER, 'Start');
    await log.until('reason="failed_rounds"');
    assert.equal(log.events().filter((event) => event === 'message-sent').length, 3);
  });

  test('no log holds the token', () => {
    const logs = [gateway.output, gateway.read('../openclaw.log'), ...logOf('reviewer'), ...logOf('builder')];
    assert.ok(logs.length > 2 && !logs.join('\n').includes(gateway.token));
  });
});

describe('installed by `openclaw plugins install` from a pnpm project, for the default agent', () => {
  before(async () => {
    gateway = await Gateway.create(`${model.url}/v1`);
    await installFromPnpm();
    gateway.configure({ plugins: { allow: [ID] } });
    setEntry({ hooks: { allowConversationAccess: false }, config: { delayMs: 300, agents: { main: 'Next, please' } } });
    await gateway.start();
  });
  after(() => gateway.remove());

  test('plugins info shows it', async () => {
    assert.match(await gateway.cli('plugins', 'info', ID), /Autonomous Loop/);
  });

  test('a missing permission is reported with a fix that works', async () => {
    const fix = /did not start.*Run: openclaw (config set \S+ true)/;
    await gateway.until('the plugin reports it', () => fix.test(gateway.output));
    await gateway.cli(...(fix.exec(gateway.output)?.[1] ?? '').split(' '));
    await gateway.until('the loop is on', async () => /main: on/.test(await gateway.cli('autoloop', 'status', 'main')));

    const log = follow('main');
    replies('One', 'Two');
    await write('main', 'Start');
    await log.until('skipped-stop-token');
    assert.equal(prompted('Next, please'), 2);
  });

  test('a damaged session is reported with a fix that works', async () => {
    const dir = join(gateway.stateDir, ID, 'sessions');
    for (const name of readdirSync(dir)) appendFileSync(join(dir, name), '\nnot a record');
    const [, fix = ''] = /damaged.*run: openclaw (.*)/.exec(await gateway.cli('autoloop', 'status')) ?? [];
    const log = follow('main');
    replies();
    assert.match(await gateway.cli(...fix.split(' ')), /damaged records were deleted/);
    await log.until('skipped-stop-token');
    assert.equal(prompted('Next, please'), 1);
  });

  test('a reload in mid-round neither loses nor repeats the round', async () => {
    const log = follow('main');
    const held = Promise.withResolvers<Reply>();
    replies();
    model.script = () => ['Starting', held.promise][model.turns.length - 1] ?? 'DONE';
    await write('main', 'Start');
    await log.until('message-sent');
    await gateway.until('the round reaches the model', () => model.turns.length === 2);
    const runId = `autoloop-${/idempotencyKey="(.*?)"/.exec(logOf('main').at(-1) ?? '')?.[1]}`;
    const ending = (): Promise<Record<string, unknown>> => gateway.call('agent.wait', { runId, timeoutMs: 0 });
    assert.equal((await ending()).endedAt, undefined);

    const start = gateway.output.length;
    const reloaded = reload({});
    await gateway.until('a reload is tried', () => RELOADED.test(gateway.output.slice(start)));
    held.resolve('Finished');
    await Promise.all([reloaded, log.until('skipped-stop-token')]);
    assert.equal(model.turns.length, 3);
    // This answer is how the plugin catches up with a run that ends between two of its services.
    assert.partialDeepStrictEqual(await ending(), { status: 'ok', terminalReply: { text: 'Finished' } });
    assert.ok((await ending()).endedAt);
  });
});

describe('beside runs that no person is in', () => {
  const NEXT = 'Next, please';
  const sessionsInLog = (): string[] => [
    ...new Set(logOf('main').map((line) => /sessionId="(.*?)"/.exec(line)?.[1] ?? '')),
  ];

  before(async () => {
    gateway = await Gateway.create(`${model.url}/v1`);
    cpSync(PLUGIN, join(gateway.stateDir, 'extensions', ID), { recursive: true });
    mkdirSync(join(gateway.stateDir, 'workspace'));
    writeFileSync(join(gateway.stateDir, 'workspace/BOOT.md'), 'Check the boiler');
    gateway.configure({
      gateway: { http: { endpoints: { chatCompletions: { enabled: true } } } },
      hooks: { internal: { enabled: true, entries: { 'boot-md': { enabled: true } } } },
      tools: { toolSearch: false },
      plugins: { allow: [ID] },
    });
    setEntry({
      enabled: true,
      hooks: { allowConversationAccess: true },
      config: { delayMs: 500, defaultMessage: NEXT },
    });
    replies();
    model.script = () => 'Working';
    await gateway.start();
  });
  after(() => gateway.remove());

  test("BOOT.md, an HTTP request and `infer` start no loop, and a person's new chat does", async () => {
    model.script = ({ prompt }) => (prompt.includes(NEXT) ? 'DONE' : 'Working');
    await gateway.until('BOOT.md has run', () => /run boot-\S+ ended/.test(gateway.output));
    const response = await fetch(`${gateway.url}/v1/chat/completions`, {
      method: 'POST',
      headers: { authorization: `Bearer ${gateway.token}`, 'content-type': 'application/json' },
      body: JSON.stringify({ model: 'openclaw', messages: [{ role: 'user', content: 'Over HTTP' }] }),
    });
    assert.match(await response.text(), /Working/);
    assert.match(await gateway.cli('infer', 'model', 'run', '--gateway', '--prompt', 'Infer'), /Working/);

    const log = follow('main');
    const { key } = await gateway.call('sessions.create', { agentId: 'main' });
    await gateway.call('chat.send', { sessionKey: key, message: 'Hello', idempotencyKey: randomUUID() });
    await log.until('skipped-stop-token');
    assert.match(String(key), /:dashboard:/);
    assert.deepEqual([sessionsInLog(), prompted(NEXT)], [[key], 1]);
  });

  test('a visible subagent starts no loop', async () => {
    const known = sessionsInLog();
    const log = follow('main');
    replies();
    model.script = ({ prompt, afterTool }) => {
      if (prompt.includes('Delegate') && !afterTool) {
        return { tool: 'sessions_spawn', input: { task: 'Count the stairs', visible: true } };
      }
      return prompt.includes(NEXT) && /run announce:\S+ ended/.test(gateway.output)
        ? 'DONE'
        : `Step ${model.turns.length}`;
    };
    await write('main', 'Delegate');
    await log.until('skipped-stop-token');
    assert.ok(prompted('Count the stairs') > 0);
    assert.deepEqual(sessionsInLog(), [...known, 'agent:main:main']);
  });

  test("a round's DONE holds, whether a subagent's announcement ends before or after it", async () => {
    const log = follow('main');
    const announced = (): number => gateway.output.match(/run announce:\S+ ended/g)?.length ?? 0;
    const earlier = announced();
    replies();
    model.script = ({ prompt, afterTool }) => {
      if (prompt.includes('Delegate'))
        return afterTool ? 'Delegated' : { tool: 'sessions_spawn', input: { task: 'Count' } };
      return prompt.includes(NEXT) ? 'DONE' : 'Working';
    };
    await write('main', 'Delegate');
    await log.until('skipped-stop-token');
    await gateway.until('the announcement has ended', () => announced() > earlier);
    assert.equal(log.events().filter((event) => event === 'message-sent').length, 1);
    assert.match(await gateway.cli('autoloop', 'status'), /agent:main:main: idle \(stop_token/);
  });

  test('a gateway that is stopped and started in mid-loop gets each round once', async () => {
    const log = follow('main');
    replies();
    model.script = () => (prompted(NEXT) < 3 ? `Step ${model.turns.length}` : 'DONE');
    await reload({ delayMs: 3000 });
    await write('main', 'Start');
    await log.until('countdown-started');
    await gateway.kill('SIGTERM');
    await gateway.start();
    await log.until('skipped-stop-token');
    assert.deepEqual([prompted(NEXT), log.events().filter((event) => event === 'message-sent').length], [3, 3]);
  });
});
