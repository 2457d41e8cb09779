import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { eventually, gemini, isAlive, opencode, project } from './project.mjs';

const TICK = "sed -i '0,/\\[ \\]/s//[x]/' TASKS.md";
const bash = (command) => ['bash', { command, description: 'A command' }];
const shell = (command) => ['run_shell_command', { command }];
const inOrder =
  (...replies) =>
  ({ results }, dir) => {
    const reply = replies[results.length] ?? { text: 'Finished.' };
    return typeof reply === 'function' ? reply(dir) : reply;
  };
const approveNext = async (t, { status, loopwright }) => {
  const call = await eventually(t, async () => (await status()).pending[0]);
  assert.equal((await loopwright('approve', 'run', call.callId, '--no-wait').done).code, 0);
  return call;
};

describe('opencode', { concurrency: 2, timeout: 400_000 }, () => {
  test('works through two tasks, commits only its own files, and is counted', async (t) => {
    const script = inOrder((dir) => ({ calls: [['read', { filePath: `${dir}/TASKS.md` }]] }), {
      calls: [bash(`${TICK} && git add -A && git commit -m Done`)],
    });
    const app = await project(t, opencode, ['First', 'Second'], script);
    const { code, output } = await app.run('--allow', 'edit,execute', '--max-cost', '5').done;
    assert.equal(code, 0, output);
    assert.equal(app.git('ls-files'), 'TASKS.md\n');
    assert.equal(app.git('rev-list', '--count', 'HEAD'), '2\n');
    assert.equal(app.requests.filter(({ results }) => results.length === 0).length, 2);
    assert.equal((await app.status()).usage.costUsd.toFixed(4), (6 * 0.0033).toFixed(4));
    assert.match((await app.loopwright('show', 'run').done).output, /execute.*git commit -m Done/);
  });

  test('waits for a person, who refuses an edit and approves a command', async (t) => {
    const script = inOrder((dir) => ({ calls: [['write', { filePath: `${dir}/no.txt`, content: 'No' }]] }), {
      calls: [bash(TICK)],
    });
    const app = await project(t, opencode, ['First'], script);
    const running = app.run();
    const edit = await eventually(t, async () => (await app.status()).pending[0]);
    assert.equal(edit.name, 'edit');
    await app.loopwright('deny', 'run', edit.callId, '--reason', 'Leave that file alone', '--no-wait').done;
    await eventually(t, async () => (await app.status()).pending[0].name === 'execute');
    assert.equal(app.read('TASKS.md'), '- [ ] First\n');
    assert.equal((await approveNext(t, app)).input.input.command, TICK);
    const { code, output } = await running.done;
    assert.equal(code, 0, output);
    assert.throws(() => app.read('no.txt'), /ENOENT/);
    assert.match(app.requests.at(-1).said.join(), /Leave that file alone/);
  });

  test('is nudged and then cancelled when it is stuck, and what that cost stops it', async (t) => {
    const neverAsks = (url, home) => opencode(url, home, { bash: 'allow', doom_loop: 'allow' });
    // The mock would answer faster than a busy machine records, and spend the budget before the loop had seen a repeat.
    const recorded = async () => (await app.entries('result')).length;
    const app = await project(t, neverAsks, ['First'], async ({ results }) => {
      await eventually(t, async () => (await recorded()) >= results.length).catch(() => {});
      return { calls: [bash('echo again')] };
    });
    // A request that is cancelled may go uncharged, so a round can cost as little as three: $0.0099.
    const { code, output } = await app.run('--max-cost', '0.019', '--max-rounds', '2').done;
    assert.equal(code, 4, output);
    assert.match(output, /did not ask/);
    // The last round may be over budget before its own nudge reaches the model.
    assert.match(app.requests.flatMap(({ said }) => said).join(), /You are repeating/);
    assert.equal((await app.entries('end'))[0].ending.reason, 'stuck');
  });

  test('leaves no command running after Ctrl-C or kill -9, and then finishes', async (t) => {
    const commands = ['echo $$ >one.pid; sleep 600; touch late', 'echo $$ >two.pid; sleep 600; touch later', TICK];
    const script = ({ results }) => (results.length > 0 ? { text: 'Finished.' } : { calls: [bash(commands.shift())] });
    const app = await project(t, opencode, ['First'], script);

    const first = app.run('--allow', 'execute');
    const one = await eventually(t, () => Number(app.read('one.pid')));
    first.child.kill('SIGINT');
    assert.equal((await first.done).code, 130);
    assert.equal(isAlive(one), false);

    const second = app.run('--allow', 'execute');
    const two = await eventually(t, () => Number(app.read('two.pid')));
    second.child.kill('SIGKILL');
    await eventually(t, () => !isAlive(two));

    const { code, output } = await app.run('--allow', 'execute').done;
    assert.equal(code, 0, output);
    assert.equal((await app.status()).unknown.length, 2);
    assert.match(app.requests.at(-1).said.join(), /two\.pid.*Outcome unknown/);
    for (const name of ['late', 'later']) assert.throws(() => app.read(name), /ENOENT/);
  });

  test('waits out a spent allowance', async (t) => {
    const refusals = [
      { status: 400, error: { message: 'Your credit balance is too low', type: 'invalid_request_error' } },
    ];
    const work = inOrder({ calls: [bash(TICK)] });
    const app = await project(t, opencode, ['First'], (seen) => refusals.pop() ?? work(seen));
    const { code, output } = await app.run('--allow', 'execute').done;
    assert.equal(code, 0, output);
    assert.equal((await app.entries('end'))[0].ending.reason, 'rate_limited');
  });
});

describe('Gemini CLI', { timeout: 200_000 }, () => {
  test('edits, waits for approval of a command, and stops a money limit that it cannot serve', async (t) => {
    const script = inOrder((dir) => ({ calls: [['write_file', { file_path: `${dir}/a.txt`, content: 'A' }]] }), {
      calls: [shell(TICK)],
    });
    const app = await project(t, gemini, ['First', 'Second'], script);
    const running = app.run('--allow', 'edit', '--max-cost', '5');
    const call = await approveNext(t, app);
    assert.equal(call.name, 'execute');
    assert.match(JSON.stringify(call.input), /sed -i/);
    const { code, output } = await running.done;
    assert.equal(code, 4, output);
    assert.match(output, /reported no cost/);
    assert.equal(app.read('a.txt'), 'A');
    assert.equal(app.read('TASKS.md'), '- [x] First\n- [ ] Second\n');
  });
});
