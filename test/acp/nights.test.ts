import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { isAlive } from '../support/processes.js';
import { ONE, project, worker } from './project.js';

/** Tells its cost only once it has been cancelled and let go on. */
const slowToStop = async (turn) => {
  if (turn.nth > 1) return turn.tick();
  await turn.startDaemon();
  await turn.cancelled;
  turn.log('cancel');
  setInterval(() => {}, 1000);
  await turn.until('go');
  await turn.cost(2);
};

test('work that is ticked before a usage limit is not done until its round ends and its check passes', async () => {
  const { run, heard } = project(async (turn) => {
    turn.tick();
    if (turn.nth !== 2) return;
    turn.write('broken', '');
    throw turn.error(429, 'Please try again in 20ms');
  });
  expect((await run('--verify', 'test ! -e broken', '--max-rounds', '2')).code).toBe(5);
  expect(heard('prompt')).toHaveLength(3);
});

test('a check runs once before the first round, and once after each', async () => {
  const { run, cwd } = project(worker, { 'TASKS.md': '- [x] Old\n- [ ] First\n- [ ] Second\n' });
  expect((await run('--verify', 'grep -cF [x] TASKS.md >>checks')).code).toBe(0);
  expect(readFileSync(join(cwd, 'checks'), 'utf8')).toBe('1\n2\n3\n');
});

test.for(['SIGINT', 'SIGTERM', 'SIGHUP'])('%s, even twice, ends the agent in good order', async (name) => {
  const { start, heard, signal, status } = project(slowToStop);
  const { child, done } = start();
  await expect.poll(() => heard('daemon')).toHaveLength(1);
  child.kill(name);
  await expect.poll(() => heard('cancel')).toHaveLength(1);
  child.kill(name);
  signal('go');
  expect((await done).code).toBe(130);
  expect([...heard('start'), ...heard('daemon')].map(isAlive)).toEqual([false, false]);
  expect(await status()).toMatchObject({ state: 'paused', usage: { costUsd: 2 } });
});

test('what a stopped round cost counts against the next start', async () => {
  const { start, run, command, heard, signal } = project(slowToStop, ONE);
  const { done } = start('--max-cost', '2');
  await expect.poll(() => heard('daemon')).toHaveLength(1);
  signal('go');
  await command('stop', 'run');
  expect((await done).code).toBe(8);
  expect(await run('--max-cost', '2')).toMatchObject({ code: 4, stderr: expect.stringContaining('Spent $2 of $2') });
  expect(heard('start')).toHaveLength(1);
});

test('stop between two rounds ends it, and the next start goes on', async () => {
  const { start, run, command, heard, cwd } = project(worker);
  const { done } = start('--verify', 'echo $$ >check; exec sleep 600');
  const check = () => Number(readFileSync(join(cwd, 'check'), 'utf8'));
  await expect.poll(check).toBeGreaterThan(0);
  await command('stop', 'run');
  expect([(await done).code, heard('start').length]).toEqual([8, 1]);
  await expect.poll(() => isAlive(check())).toBe(false);
  expect([(await run()).code, heard('start').length]).toEqual([0, 2]);
});

test('a request that is printed in part says so', async () => {
  const { start, command } = project((turn) => turn.askAndRun('execute', 'password="$(make clean)" ls'), ONE);
  const { output } = start();
  await expect.poll(() => output.stdout).toContain('loopwright deny');
  expect(output.stdout).toContain('Before you approve, see: loopwright show run');
  expect((await command('show', 'run')).stdout).toContain('$(make clean)');
});

test('a store that is deleted under it ends it, with the cause', async () => {
  const { start, heard, signal, cwd } = project((turn) => turn.until('go'));
  const { done } = start();
  await expect.poll(() => heard('prompt')).toHaveLength(1);
  rmSync(join(cwd, '.loops'), { recursive: true });
  signal('go');
  expect(await done).toMatchObject({ code: 1, stderr: expect.stringContaining('The journal was deleted') });
});

test('a goal in an empty folder is planned, and then worked on', async () => {
  const script = (turn) => {
    const [box, status] = turn.nth === 1 ? [' ', 'failing'] : ['x', 'passing'];
    turn.write('TASKS.md', `- [${box}] Draw the hands\n`);
    turn.write('FEATURES.json', JSON.stringify([{ id: 'hands', description: 'It has hands', status }]));
  };
  const { run, heard } = project(script, {});
  expect((await run('--goal', 'A clock', '--max-rounds', '1')).code).toBe(5);
  expect((await run()).code).toBe(0);
  expect(heard('prompt')).toEqual([expect.stringMatching(/A clock.*first round/s), expect.stringContaining('hands')]);
});

test('an agent that deletes its open tasks has not finished', async () => {
  const { run, heard } = project((turn) => turn.write('TASKS.md', '- [x] First\n'));
  for (const _ of [1, 2])
    expect(await run()).toMatchObject({ code: 7, stderr: expect.stringMatching(/"Second".*--accept-removals/) });
  expect([(await run('--accept-removals')).code, heard('start').length]).toEqual([0, 1]);
});

test('a message does not refill the budget', async () => {
  const { run, command, heard } = project(worker, { 'TASKS.md': '- [ ] Task\n'.repeat(9) });
  expect((await run('--max-cost', '2')).code).toBe(4);
  await command('send', 'run', 'Use tabs', '--no-wait');
  expect(await run('--max-cost', '2')).toMatchObject({ code: 4, stderr: expect.stringContaining('Spent $2 of $2') });
  expect(heard('start')).toHaveLength(2);
  expect([(await run('--max-cost', '2', '--reset-budget')).code, heard('start').length]).toEqual([4, 4]);
  expect(heard('prompt')[2]).toContain('Use tabs');
  expect([(await run('--max-cost', '3')).code, heard('start').length]).toEqual([4, 5]);
});

test('a message that the budget holds back is delivered later, though no task is open', async () => {
  const { run, command, heard } = project(worker, ONE);
  expect((await run('--max-cost', '1')).code).toBe(0);
  await command('send', 'run', 'Use tabs', '--no-wait');
  expect([(await run('--max-cost', '1')).code, (await run('--max-cost', '1')).code]).toEqual([4, 4]);
  expect((await run('--max-cost', '5')).code).toBe(0);
  expect(heard('prompt')).toEqual([expect.any(String), expect.stringContaining('Use tabs')]);
});

test('a message is still owed when the agent fails to start, though no task is open', async () => {
  const { run, command, heard } = project(worker, ONE);
  expect((await run()).code).toBe(0);
  await command('send', 'run', 'Use tabs', '--no-wait');
  expect((await command('run', '--agent', 'false')).code).toBe(1);
  expect((await run()).code).toBe(0);
  expect(heard('prompt')).toEqual([expect.any(String), expect.stringContaining('Use tabs')]);
});

test('a message is still owed when the agent hangs as it starts', async () => {
  const { run, command, heard } = project(worker, ONE);
  expect((await run()).code).toBe(0);
  await command('send', 'run', 'Use tabs', '--no-wait');
  expect((await command('run', '--agent', 'sleep 100', '--round-time', '1s', '--max-rounds', '1')).code).toBe(5);
  expect((await run()).code).toBe(0);
  expect(heard('prompt')).toEqual([expect.any(String), expect.stringContaining('Use tabs')]);
});

test('a message whose round fails after a step is not given again, and is not called done', async () => {
  const script = async (turn) => {
    await turn.cost(1);
    if (turn.nth !== 2) return turn.tick();
    await turn.run('read', 'cat README');
    throw turn.error(-32603, 'boom');
  };
  const { run, command, heard } = project(script, ONE);
  await run();
  await command('send', 'run', 'Add a licence', '--no-wait');
  expect(await run()).toMatchObject({ code: 1, stderr: expect.stringContaining('(message_failed)') });
  expect((await run()).code).toBe(0);
  expect(heard('prompt').map((text) => text.includes('Add a licence'))).toEqual([false, true]);
});

test.for(['fails', 'is cut short'])('a message that was heard in a round that %s is not handed on', async (how) => {
  const script = async (turn) => {
    if (turn.nth === 1) {
      const call = await turn.begin('execute', 'build', { status: 'in_progress' });
      await turn.until('go');
      await call.end();
      return turn.cancelled;
    }
    if (turn.nth > 2) return turn.tick();
    await turn.run('execute', 'mail team');
    if (turn.text.includes('Fail')) throw turn.error(-32603, 'boom');
    for (let step = 0; !turn.isCancelled; step++) await turn.askAndRun('read', `file ${step}`);
  };
  const { start, command, heard, signal } = project(script, ONE);
  const { output, done } = start('--max-steps', '5');
  await expect.poll(() => output.stdout).toContain('execute: build');
  await command('send', 'run', `Email the team. ${how === 'fails' ? 'Fail' : 'Go on'}`, '--no-wait');
  signal('go');
  expect((await done).code).toBe(0);
  expect(heard('prompt').map((text) => text.includes('Email the team'))).toEqual([false, true, false]);
});

test.for(['fails', 'is refused', 'spends the budget'])(
  'an unheard message in a round that %s reaches the next',
  async (how) => {
    const script = async (turn) => {
      if (turn.nth > 1) return turn.cost(1).then(() => turn.tick());
      const call = await turn.begin('execute', 'build', { status: 'in_progress' });
      await turn.until('go');
      if (turn.text.includes('Task that fails')) throw turn.error(-32603, 'boom');
      if (turn.text.includes('Task that is refused')) return turn.cost(1).then(() => 'refusal');
      await call.end();
      await turn.cost(6);
    };
    const tasks = { 'TASKS.md': `- [ ] Task that ${how}\n` };
    const { start, run, command, heard, signal } = project(script, tasks);
    const { output, done } = start('--max-cost', '5');
    await expect.poll(() => output.stdout).toContain('execute: build');
    await command('send', 'run', 'Use tabs', '--no-wait');
    signal('go');
    await done;
    expect((await run('--max-cost', '50')).code).toBe(0);
    expect(heard('prompt').at(-1)).toContain('Use tabs');
  },
);

test('of two messages in a round that fails, only the unheard one is handed on', async () => {
  const script = async (turn) => {
    if (turn.nth > 2) return turn.tick();
    const call = await turn.begin('execute', `build ${turn.nth}`, { status: 'in_progress' });
    await turn.until(`go ${turn.nth}`);
    if (turn.nth === 2) throw turn.error(-32603, 'boom');
    await call.end();
    return turn.cancelled;
  };
  const { start, command, heard, signal } = project(script, ONE);
  const { output, done } = start();
  for (const [index, text] of ['Email the team', 'Use tabs'].entries()) {
    await expect.poll(() => output.stdout).toContain(`execute: build ${index + 1}`);
    await command('send', 'run', text, '--no-wait');
    signal(`go ${index + 1}`);
  }
  expect((await done).code).toBe(0);
  expect(heard('prompt').map((text) => text.match(/Email the team|Use tabs/g))).toEqual([
    null,
    ['Email the team'],
    ['Use tabs'],
  ]);
});

test('a person may delete a task between starts while a message is owed', async () => {
  const { run, command, cwd } = project(worker, { 'TASKS.md': '- [ ] First\n- [ ] Second\n- [ ] Third\n' });
  await run('--max-rounds', '1');
  await command('send', 'run', 'Use tabs', '--no-wait');
  expect((await command('run', '--agent', 'false')).code).toBe(1);
  writeFileSync(join(cwd, 'TASKS.md'), '- [x] First\n- [ ] Second\n');
  expect((await run()).code).toBe(0);
});

test('a check that fails after the last round is shown', async () => {
  const { code, stdout } = await project(worker, ONE).run('--verify', 'echo Not built; false', '--max-rounds', '1');
  expect([code, stdout.match(/\| Not built/g)?.length]).toEqual([5, 1]);
});

test('a check that runs out of time is shown, and is not run again until the agent has worked', async () => {
  const { run, cwd } = project(worker, { 'TASKS.md': '- [x] Old\n- [ ] First\n' });
  const check = ['--verify', 'echo >>checks; exec sleep 600', '--verify-time', '1s'];
  const { code, stdout } = await run(...check, '--max-rounds', '1');
  expect([code, stdout.match(/\| The check did not finish in 1000 ms/g)?.length]).toEqual([5, 2]);
  expect(readFileSync(join(cwd, 'checks'), 'utf8')).toBe('\n\n');
});

test('the turn that answers a message gets only what is left of the budget', async () => {
  const script = async (turn) => {
    if (turn.nth === 1) return void (await turn.cost(4));
    for (let step = 1; step <= 5 && !turn.isCancelled; step++) {
      await turn.cost(step);
      await turn.askAndRun('read', `file ${step}`);
    }
  };
  const { run, command, status } = project(script, ONE);
  expect((await run('--max-cost', '5', '--max-rounds', '1')).code).toBe(5);
  await command('send', 'run', 'Read it all', '--no-wait');
  expect((await run('--max-cost', '5')).code).toBe(4);
  expect((await status()).usage.costUsd).toBe(5);
});

test('an agent that keeps crashing before it reports its cost cannot spend without limit', async () => {
  const script = async (turn) => {
    await turn.askAndRun('read', `file ${turn.nth}`);
    turn.tick();
    if (turn.nth % 2) process.exit(1);
    await turn.cost(1);
  };
  const { run, heard } = project(script, { 'TASKS.md': '- [ ] Task\n'.repeat(9) });
  expect(await run('--max-cost', '50')).toMatchObject({ code: 4, stderr: expect.stringMatching(/no cost.*\$1\.00\+/) });
  expect(heard('start')).toHaveLength(3);
});

test.for([
  [1, 0],
  [2, 4],
])('after %i kills with a cost unreported, a budget lets it exit with %i', async ([kills, code]) => {
  const script = async (turn) => {
    await turn.askAndRun('read', `file ${turn.nth}`);
    turn.log('worked');
    await turn.until('go');
    turn.tick();
    await turn.cost(1);
  };
  const { start, run, heard, signal } = project(script, ONE);
  for (let kill = 1; kill <= kills; kill++) {
    const { child, done } = start('--max-cost', '5');
    await expect.poll(() => heard('worked')).toHaveLength(kill);
    child.kill('SIGKILL');
    await done;
  }
  await expect.poll(() => heard('start').some(isAlive)).toBe(false);
  signal('go');
  expect((await run('--max-cost', '5')).code).toBe(code);
  expect((await run('--max-cost', '5', '--reset-budget')).code).toBe(0);
});
