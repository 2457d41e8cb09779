// Follows the README's first agent and docs/tutorial.md as a reader would, with the code that the pages show.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { marked } from 'marked';
import { expect, onTestFinished, test } from 'vitest';
import { mockProvider } from '../support/mock-provider.js';
import { tempDir } from '../support/temp-dir.js';

const blocksOf = (page, language) =>
  marked
    .lexer(readFileSync(page, 'utf8'))
    .filter(({ type, lang }) => type === 'code' && lang.split(' ')[0] === language)
    .map(({ text }) => text);

const [firstProgram, driverLines, approvalLine] = blocksOf('docs/tutorial.md', 'ts');
const finalProgram = firstProgram.replace(/.*$/, () => driverLines).replace(/^const shell = .*/m, () => approvalLine);
const [, writeTasks] = blocksOf('docs/tutorial.md', 'sh');

const shell = (command) => ({ calls: [{ name: 'shell', input: { command } }] });
const tickOff = (word) => `sed '/${word}/s/\\[ ]/[x]/' TASKS.md > next && mv next TASKS.md`;

/** A reader's folder, with the built package and one program in it. */
async function project(program, script) {
  const dir = tempDir();
  mkdirSync(join(dir, 'node_modules'));
  symlinkSync(resolve('.'), join(dir, 'node_modules/loopwright'));
  for (const name of ['@ai-sdk', 'tsx', 'zod'])
    symlinkSync(resolve('node_modules', name), join(dir, 'node_modules', name));
  writeFileSync(join(dir, 'agent.mts'), program);
  execFileSync('sh', ['-c', writeTasks], { cwd: dir });
  const { baseURL, requests } = await mockProvider(script);

  function start(args, variables = {}) {
    const env = { PATH: process.env.PATH, HOME: dir, ANTHROPIC_BASE_URL: baseURL, ...variables };
    const child = spawn(process.execPath, args, { cwd: dir, env });
    onTestFinished(() => void child.kill('SIGKILL'));
    const job = { output: '', finished: once(child, 'close').then(() => job.output) };
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (job.output += chunk));
    return job;
  }
  return {
    requests,
    read: (name) => (existsSync(join(dir, name)) ? readFileSync(join(dir, name), 'utf8') : undefined),
    agent: (variables = { ANTHROPIC_API_KEY: 'dummy' }) => start(['--import', 'tsx', 'agent.mts'], variables),
    loopwright: (...args) => start([resolve('dist/cli/main.js'), ...args]).finished,
  };
}

test('the README’s agent names the missing key, then works with one, and asks afresh each time', async () => {
  const list = { calls: [{ name: 'list', input: { path: '.' } }] };
  const { agent } = await project(blocksOf('README.md', 'ts')[0], [list, 'A task list.', 'Still a task list.']);

  expect(await agent({}).finished).toMatch(/failed.*API key is missing.*ANTHROPIC_API_KEY/);
  expect(await agent().finished).toMatch(/\[Observe] list ok: .*TASKS\.md.*\nA task list\.\n$/s);
  expect(await agent().finished).toMatch(/\nStill a task list\.\n$/);
});

test('the tutorial’s edits add up to examples/tutorial.ts', () => {
  expect(readFileSync('examples/tutorial.ts', 'utf8').replace(/^\/\/.*\n/, '')).toBe(`${finalProgram}\n`);
});

test('the tutorial’s first program answers with the help of its shell', async () => {
  const { agent, requests } = await project(firstProgram, [shell('cat TASKS.md'), 'Three tasks are open.']);

  expect(await agent().finished).toMatch(/\[Act] shell.*Three tasks are open.*completed, agent_declares_done/s);
  expect(JSON.stringify(requests[1].body)).toContain('Delete old.log');
});

test('the night: an approval from another process, a kill, one report, and more work the next day', async () => {
  const { agent, loopwright, read } = await project(finalProgram, [
    shell(`echo 'The fans hum softly' > haiku.txt && ${tickOff('haiku')}`),
    'I wrote the haiku.',
    shell('rm old.log'),
    shell(tickOff('Delete')),
    'I deleted old.log.',
    shell('sh send.sh'),
    shell('sh send.sh'),
    shell(`cat sent.log && ${tickOff('Send')}`),
    'The report had gone out.',
    'DONE',
    'I did the new task.',
    'DONE',
  ]);

  expect(await agent().finished).toMatch(/paused, approval: shell.*\nheld: shell/);
  expect([read('haiku.txt'), read('old.log')]).toEqual(['The fans hum softly\n', '']);
  const [, callId] = (await loopwright('show', 'night')).match(/"rm old\.log".*loopwright approve night (\S+)/s);
  expect(await loopwright('approve', 'night', callId)).toContain(`Approved shell (${callId}).`);

  const doomed = agent();
  await expect.poll(() => read('sent.log')).toBe('Report sent\n');
  process.kill(Number(doomed.output.match(/Working as process (\d+)/)[1]), 'SIGKILL');
  expect(await doomed.finished).toMatch(/\[Resume] night\n\[Act] shell {"command":"rm old\.log"}/);
  expect(read('old.log')).toBeUndefined();

  expect(await agent().finished).toMatch(/\[Resume] night.*shell unknown.*shell denied.*idle: The agent said DONE\n$/s);
  expect(read('sent.log')).toBe('Report sent\n');
  expect(read('TASKS.md').match(/\[.]/g)).toEqual(['[x]', '[x]', '[x]']);
  expect(await loopwright('ls')).toMatch(/night +completed +agent_declares_done +\$0\.\d+ .*unknown: shell +idle/);
  const story = await loopwright('show', 'night');
  expect(story).toMatch(/haiku.*approval.*crashed.*unknown.*DONE/s);
  await loopwright('resolve', 'night', story.match(/resolve night (\S+)/)[1], 'The report was sent.', '--no-wait');
  expect(await loopwright('ls')).not.toContain('unknown');

  await loopwright('send', 'night', 'There are new tasks in TASKS.md.', '--no-wait');
  expect(await agent().finished).toMatch(/I did the new task.*idle: The agent said DONE\n$/s);
}, 120_000);

test('the budget covers all the rounds, and a restart does not reset it', async () => {
  const costly = (_, index) => ({ text: `Did task ${index}.`, usage: { input: 50_000, output: 140_000 } });
  const { agent, requests } = await project(finalProgram, costly);

  expect(await agent().finished).toMatch(/parked: Spent \$2\.25 of \$2\n$/);
  expect(await agent().finished).toMatch(/parked: Spent \$2\.25 of \$2\n$/);
  expect(requests).toHaveLength(3);
});
