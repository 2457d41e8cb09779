import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runCommand } from '../cli/run-command.js';
import { isAlive, watchdogsOf } from '../support/processes.js';
import { tempDir } from '../support/temp-dir.js';
import { ONE, project, worker } from './project.js';

/** Hangs in a command the first time, and works from then on. */
const hanger = async (turn) => {
  if (turn.nth > 1) return turn.tick();
  const call = await turn.begin('execute', 'git commit');
  await call.ask();
  setInterval(() => {}, 1000);
  await turn.startDaemon();
  await turn.cancelled;
  // opencode, too, reports a call that it has cut short as completed.
  await call.end();
  await turn.cost(3);
};

test('gives each task a fresh agent, exits with 0, and leaves nothing else to commit', async () => {
  const { run, heard, git, command } = project(worker);
  expect(await run()).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/Round 2: 1 done.*Done .*\$2/s),
    stderr: '',
  });
  expect(heard('prompt').map((text) => text.match(/First|Second/g))).toEqual([['First'], ['Second']]);
  expect(new Set(heard('start')).size).toBe(2);
  expect(git('status', '--porcelain', '--untracked-files=all')).toBe('?? TASKS.md\n');
  expect((await command('show', 'run')).stdout).toContain('Round 2');
});

test('looks at the files again on each start', async () => {
  const { run, heard, cwd } = project(worker, { 'TASKS.md': '- [x] Old\n' });
  expect([(await run()).code, heard('start')]).toEqual([0, []]);
  writeFileSync(join(cwd, 'TASKS.md'), '- [x] Old\n- [ ] New\n');
  expect([(await run()).code, heard('start').length]).toEqual([0, 1]);
});

test('a restart does not refill the budget, unless it is told to', async () => {
  const { run, heard } = project(worker);
  for (const _ of [1, 2]) expect([(await run('--max-cost', '1')).code, heard('start').length]).toEqual([4, 1]);
  const { code, stdout } = await run('--max-cost', '1', '--reset-budget', '--json');
  expect([code, JSON.parse(stdout)]).toMatchObject([
    0,
    { exitCode: 0, reason: 'no_tasks_left', usage: { costUsd: 2 } },
  ]);
});

test.for([
  [4, 'reported no cost', (turn) => turn.tick(), ['--max-cost', '9']],
  [5, 'max_rounds', worker, ['--max-rounds', '1']],
  [6, 'tasks_set_aside', (turn) => turn.say('DONE'), [], ONE],
  [6, 'tasks_set_aside', () => 'refusal', [], ONE],
  [6, 'no_progress', worker, ['--verify', 'false'], ONE],
  [7, 'needs_user', worker, [], { 'TASKS.md': '- [ ] Pay (needs user input)\n' }],
  [1, 'exit code 3', () => process.exit(3), []],
])('exits with %i for %s', async ([code, words, script, args, files]) => {
  expect(await project(script, files).run(...args)).toMatchObject({ code, stderr: expect.stringContaining(words) });
});

test('takes a named task file, and tells the agent of a check that failed', async () => {
  const script = (turn) => (turn.nth === 1 ? turn.tick('TODO.md') : turn.tick('built'));
  const { run, heard } = project(script, { 'TODO.md': '- [ ] Build\n', built: '[ ]' });
  const { code, stdout } = await run('--tasks', 'TODO.md', '--verify', 'grep -q x built || { echo Not built; false; }');
  expect([code, stdout]).toEqual([0, expect.stringMatching(/A check failed:\n.*\| Not built\nRound 2/s)]);
  expect(heard('prompt')[1]).toContain('Not built');
});

test('waits for approve, with the line that it prints', async () => {
  const { start, command, heard } = project(
    async (turn) => (await turn.askAndRun('execute', 'make')) && turn.tick(),
    ONE,
  );
  const { output, done } = start('--allow', 'edit');
  await expect.poll(() => output.stdout).toContain('loopwright deny');
  expect((await command(...output.stdout.match(/loopwright (approve .*)/)[1].split(' '))).code).toBe(0);
  expect([(await done).code, heard('answer')]).toEqual([0, ['make: allow_once']]);
});

test('an approval outlasts a kill, and is shown again', async () => {
  const script = async (turn) => (await turn.askAndRun('execute', 'make')) && turn.tick();
  const { start, command, status, heard } = project(script, ONE);
  const first = start();
  await expect.poll(() => first.output.stdout).toContain('loopwright deny');
  first.child.kill('SIGKILL');
  await first.done;
  const { callId } = (await status()).pending[0];
  const second = start();
  await expect.poll(() => second.output.stdout).toContain(`loopwright approve run ${callId}`);
  await command('approve', 'run', callId);
  expect([(await second.done).code, heard('answer')]).toEqual([0, ['make: allow_once']]);
});

test('the stop file ends it after the round, and keeps it from starting', async () => {
  const { start, run, heard, signal, cwd, git } = project(async (turn) => {
    await turn.until('go');
    turn.tick();
  });
  const { output, done } = start();
  await expect.poll(() => heard('prompt')).toHaveLength(1);
  const file = join(cwd, output.stdout.match(/touch (.*)/)[1]);
  writeFileSync(file, '');
  signal('go');
  expect([(await done).code, (await run()).code, heard('start').length]).toEqual([8, 8, 1]);
  expect(git('status', '--porcelain')).toBe('?? TASKS.md\n');
  rmSync(file);
  expect([(await run()).code, heard('start').length]).toEqual([0, 2]);
});

test('a second run is refused, whatever its store, and stop ends the first', async () => {
  const { start, run, command, heard } = project(hanger);
  const { done } = start('--allow', 'execute');
  await expect.poll(() => heard('daemon')).toHaveLength(1);
  expect([(await run()).code, (await run('--store', tempDir())).code]).toEqual([9, 9]);
  expect([...heard('start'), ...heard('daemon')].map(isAlive)).toEqual([true, true]);
  await command('stop', 'run');
  expect((await done).code).toBe(8);
  expect([...heard('start'), ...heard('daemon')].map(isAlive)).toEqual([false, false]);
  expect((await run()).code).toBe(0);
});

test('Ctrl-C leaves no process, counts the cost, and the next start carries on with the round', async () => {
  const { start, run, heard, status } = project(hanger, ONE);
  const { child, done } = start('--allow', 'execute');
  await expect.poll(() => heard('daemon')).toHaveLength(1);
  child.kill('SIGINT');
  expect((await done).code).toBe(130);
  expect([...heard('start'), ...heard('daemon')].map(isAlive)).toEqual([false, false]);
  expect(await status()).toMatchObject({ state: 'paused', usage: { costUsd: 3 }, unknown: [{ name: 'execute' }] });
  expect((await run()).code).toBe(0);
  expect(heard('prompt')[1]).toMatch(/Only.*git commit.*Outcome unknown/s);
});

test('after kill -9 of it and its watchdog, a restart ends the old agent before it starts another', async () => {
  const { start, command, heard, line, status } = project(hanger, ONE);
  const { child, done } = start('--allow', 'execute');
  await expect.poll(() => heard('daemon')).toHaveLength(1);
  for (const pid of [...watchdogsOf(child.pid), child.pid]) process.kill(pid, 'SIGKILL');
  await done;
  const old = [...heard('start'), ...heard('daemon')];
  expect([old.map(isAlive), (await status()).state]).toEqual([[true, true], 'crashed']);

  const unlessAlive = old.map((pid) => `! grep -qs ') [^ZX] ' /proc/${pid}/stat &&`).join(' ');
  const { code, stdout } = await command('run', '--agent', `${unlessAlive} exec ${line}`);
  expect([code, stdout.includes('failed')]).toEqual([0, false]);
  expect((await status()).unknown).toMatchObject([{ input: { title: 'git commit' } }]);
});

test("the agent's text cannot control the terminal, and its command line and stderr reach no file", async () => {
  const { command, line, cwd } = project(async (turn) => {
    const odd = '\u001b[2J\u009b\u202e\rDone';
    console.log(JSON.stringify({ jsonrpc: '2.0', id: odd, result: {} }));
    await turn.say(odd);
    await (await turn.begin('execute', odd)).end(odd, 'failed');
    console.error(odd, process.argv[3]);
    process.exit(1);
  });
  const { stdout, stderr } = await command('run', '--agent', `${line} plainword`, '--max-rounds', '1');
  expect(stdout).toContain('plainword');
  expect(stderr).toContain('did not ask');
  expect((stdout + stderr).replaceAll('\n', '')).not.toMatch(/[\p{Cc}\p{Cf}]/u);
  const files = readdirSync(cwd, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  expect(files.map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'utf8')).join()).not.toContain(
    'plainword',
  );
});

test('projects that share a store have a session each', async () => {
  const store = tempDir();
  const results = await Promise.all([1, 2].map(() => project(worker, ONE).run('--store', store, '--json')));
  const [one, two] = results.map(({ stdout }) => JSON.parse(stdout));
  expect([one.exitCode, two.exitCode, one.usage.costUsd, two.usage.costUsd]).toEqual([0, 0, 1, 1]);
  expect(one.sessionId).not.toBe(two.sessionId);
});

test.for([
  [['--allow', 'write'], '"write" is not one of'],
  [['--max-cost', '5e'], '--max-cost: expected US dollars'],
  [['--max-rounds', '0'], '--max-rounds: expected more than 0'],
  [['--round-time', '30'], '--round-time: expected a duration'],
  [['--tasks', 'TODO.md'], 'there is no file TODO.md'],
  [['--tasks', '.'], 'there is no file .'],
  [[], 'Found no task', { 'TASKS.md': '# Tasks\n\nNone yet.\n' }],
  [['--store', '.'], 'the agent would commit'],
  [[], 'There is no TASKS.md here', {}],
])('%j is a mistake, and starts no agent', async ([args, message, files]) => {
  const { run, heard } = project(worker, files);
  expect(await run(...args)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  expect(heard('start')).toEqual([]);
});

test.for([['state'], ['state/agent [1].db']])('keeps the store %s out of git', async ([store]) => {
  const { run, git, cwd } = project(worker, ONE);
  mkdirSync(join(cwd, 'state'));
  const { code, stderr } = await run('--store', store);
  const lacksSqlite = store.endsWith('.db') && !process.getBuiltinModule('node:sqlite');
  expect([code, /sqlite/i.test(stderr) && code === 1]).toEqual(lacksSqlite ? [1, true] : [0, false]);
  expect(git('status', '--porcelain', '--untracked-files=all')).toBe('?? TASKS.md\n');
});

test("only its own entry holds the protocol's SDK, with that licence beside it", () => {
  const built = readdirSync('dist', { recursive: true }).filter((name) => /\.(js|ts)$/.test(name));
  const holders = built.filter((name) =>
    /session\/prompt|agentclientprotocol/.test(readFileSync(join('dist', name), 'utf8')),
  );
  expect(holders).toEqual(['acp/index.js']);
  expect(readFileSync('dist/acp/LICENSE', 'utf8')).toContain('Apache License');
});

test('the help has each default and each exit code', async () => {
  const { stdout } = await runCommand(['run', '--help']);
  const defaults = { tasks: 'TASKS.md', 'verify-time': '10m', 'max-rounds': 100, 'max-steps': 500, 'round-time': '1h' };
  for (const [name, value] of Object.entries(defaults))
    expect(stdout).toMatch(new RegExp(`^ +--${name} .*Default: ${value}$`, 'm'));
  expect(stdout.match(/(?<=^ {2})\d+(?= )/gm).map(Number)).toEqual([0, 1, 2, 4, 5, 6, 7, 8, 9, 130]);
});
