// A project with a real agent. The agent gets a new home folder, a dummy key, and nothing of this environment.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { openSessions } from '../../dist/index.js';
import { FileCheckpointStore } from '../../dist/node/index.js';
import { mockModel } from './mock-model.mjs';

const local = (path) => fileURLToPath(new URL(path, import.meta.url));

export function opencode(url, _home, permission = { bash: 'ask', edit: 'ask' }) {
  const mock = {
    npm: '@ai-sdk/openai-compatible',
    options: { baseURL: `${url}/v1`, apiKey: 'dummy' },
    models: { m: { cost: { input: 3, output: 15 }, limit: { context: 200_000, output: 8000 } } },
  };
  const config = { model: 'mock/m', enabled_providers: ['mock'], provider: { mock }, permission, share: 'disabled' };
  const off = ['AUTOUPDATE', 'MODELS_FETCH', 'DEFAULT_PLUGINS', 'LSP_DOWNLOAD'];
  return {
    command: `'${local(`node_modules/opencode-${process.platform}-${process.arch}/bin/opencode`)}' acp`,
    env: {
      OPENCODE_CONFIG_CONTENT: JSON.stringify(config),
      ...Object.fromEntries(off.map((name) => [`OPENCODE_DISABLE_${name}`, '1'])),
    },
  };
}

export function gemini(url, home) {
  const settings = {
    general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
    privacy: { usageStatisticsEnabled: false },
    security: { auth: { selectedType: 'gemini-api-key' }, folderTrust: { enabled: false } },
    tools: { useRipgrep: false },
  };
  mkdirSync(join(home, '.gemini'));
  writeFileSync(join(home, '.gemini', 'settings.json'), JSON.stringify(settings));
  return {
    command: `'${local('node_modules/.bin/gemini')}' --acp --model gemini-2.5-pro`,
    env: { GEMINI_API_KEY: 'dummy', GOOGLE_GEMINI_BASE_URL: url },
  };
}

export async function project(t, agent, tasks, script) {
  const home = mkdtempSync(join(tmpdir(), 'loopwright-acp-'));
  const dir = join(home, 'project');
  mkdirSync(dir);
  writeFileSync(join(dir, 'TASKS.md'), tasks.map((task) => `- [ ] ${task}\n`).join(''));
  writeFileSync(join(home, '.gitconfig'), '[user]\nname = Test\nemail = test@example.invalid\n');
  const { url, requests } = await mockModel(t, (seen) => script(seen, dir));
  const { command, env: own } = agent(url, home);
  const env = { HOME: home, PATH: `${dirname(process.execPath)}:/usr/bin:/bin`, ...own };
  const git = (...args) => execFileSync('git', args, { cwd: dir, env, encoding: 'utf8', stdio: 'pipe' });
  git('init');
  const started = [];
  t.after(async () => {
    for (const { child } of started) child.kill('SIGKILL');
    await Promise.all(started.map(({ done }) => done));
    rmSync(home, { recursive: true, force: true, maxRetries: 10 });
  });

  function loopwright(...args) {
    const child = spawn(process.execPath, [local('../../dist/cli/main.js'), ...args], { cwd: dir, env });
    let output = '';
    for (const pipe of [child.stdout, child.stderr]) {
      pipe.setEncoding('utf8').on('data', (text) => {
        output += text;
        if (process.env.SHOW_OUTPUT) process.stderr.write(text);
      });
    }
    const done = once(child, 'close').then(([code]) => ({ code, output }));
    started.push({ child, done });
    return { child, done };
  }
  const sessions = openSessions(new FileCheckpointStore(join(dir, '.loops')));
  return {
    git,
    requests,
    loopwright,
    run: (...args) => loopwright('run', '--agent', command, ...args),
    read: (name) => readFileSync(join(dir, name), 'utf8'),
    status: () => sessions.status('run'),
    entries: async (type) => (await sessions.read('run')).entries.filter((entry) => entry.type === type),
  };
}

/** Resolves to the first value of `look` that is truthy. The test's own time limit ends the wait. */
export async function eventually(t, look) {
  for (; ; await sleep(50, undefined, { signal: t.signal })) {
    const value = await (async () => look())().catch(() => undefined);
    if (value) return value;
  }
}

export function isAlive(pid) {
  try {
    return !/\) [ZX] /.test(readFileSync(`/proc/${pid}/stat`, 'latin1'));
  } catch {
    return false;
  }
}
