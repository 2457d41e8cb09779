import { type ChildProcess, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { serve } from './mock-server.ts';

const ENTRY = join(import.meta.dirname, 'node_modules/openclaw/openclaw.mjs');
const PATIENCE_MS = 300_000;

// A signal would otherwise skip the `exit` handlers, which end the gateway.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

/** A real OpenClaw in a throwaway home, on loopback, with everything that calls out turned off. */
export class Gateway {
  // The system's temporary folder has no `node_modules` above it, so an unbundled import fails as it would for a user.
  readonly home: string = mkdtempSync(join(tmpdir(), 'loopwright-openclaw-'));
  readonly stateDir: string = join(this.home, '.openclaw');
  readonly token: string = randomUUID();
  /** Everything that the gateway has printed. */
  output = '';
  #port = 0;
  #server: ChildProcess | undefined;
  readonly #children = new Set<ChildProcess>();

  static async create(modelUrl: string): Promise<Gateway> {
    const gateway = new Gateway();
    const probe = await serve(() => {});
    probe.close();
    gateway.#port = probe.port;
    for (const dir of [gateway.stateDir, join(gateway.home, 'tmp')]) mkdirSync(dir, { mode: 0o700 });
    const auth = { mode: 'token', token: gateway.token };
    const mock = { baseUrl: modelUrl, apiKey: 'mock', api: 'openai-completions', models: [{ id: 'm1', name: 'm1' }] };
    gateway.configure({
      gateway: { mode: 'local', bind: 'loopback', port: probe.port, auth, controlUi: { enabled: false } },
      update: { checkOnStart: false },
      telemetry: { enabled: false },
      discovery: { mdns: { mode: 'off' } },
      logging: { file: join(gateway.home, 'openclaw.log') },
      models: { mode: 'replace', catalogRefresh: { enabled: false }, providers: { mock } },
      agents: { defaults: { model: { primary: 'mock/m1' }, heartbeat: { every: '0m' }, skipBootstrap: true } },
      skills: { workshop: { autonomous: { mode: 'off' } } },
      plugins: { slots: { memory: 'none' } },
    });
    return gateway;
  }

  /** A file in the state folder, or `''` if there is none. */
  read(name: string): string {
    const path = join(this.stateDir, name);
    return existsSync(path) ? readFileSync(path, 'utf8') : '';
  }

  /** Merges settings into `openclaw.json`. */
  configure(settings: object): void {
    const path = join(this.stateDir, 'openclaw.json');
    const config = merge(JSON.parse(this.read('openclaw.json') || '{}'), settings);
    writeFileSync(`${path}.new`, JSON.stringify(config, null, 2), { mode: 0o600 });
    renameSync(`${path}.new`, path);
  }

  /** Runs an `openclaw` command, and returns its output. Throws unless it exits with 0. */
  async cli(...args: string[]): Promise<string> {
    let output = '';
    const child = this.#launch(args, (text) => (output += text), PATIENCE_MS);
    const [code] = await once(child, 'close');
    if (code !== 0) throw new Error(`openclaw ${args.join(' ')} exited with ${code}:\n${output}`);
    return output;
  }

  get url(): string {
    return `http://127.0.0.1:${this.#port}`;
  }

  /** Makes one gateway request, over a WebSocket of its own. */
  async call(method: string, params: object): Promise<Record<string, unknown>> {
    const socket = new WebSocket(`ws://127.0.0.1:${this.#port}`);
    const request = (id: string, params: object): void =>
      socket.send(JSON.stringify({ type: 'req', id, method: id, params }));
    const client = { id: 'gateway-client', mode: 'backend', version: '0.0.0', platform: process.platform };
    const access = { role: 'operator', scopes: ['operator.admin'], auth: { token: this.token } };
    return new Promise<Record<string, unknown>>((resolve, reject) => {
      socket.onclose = ({ reason }) => reject(new Error(`${method}: the socket closed. ${reason}`));
      socket.onmessage = ({ data }) => {
        const frame = JSON.parse(data);
        if (frame.event === 'connect.challenge')
          request('connect', { minProtocol: 4, maxProtocol: 4, client, ...access });
        else if (frame.ok === false) reject(new Error(`${method}: ${frame.error.message}`));
        else if (frame.id === 'connect') request(method, params);
        else if (frame.id === method) resolve(frame.payload);
      };
    }).finally(() => socket.close());
  }

  async start(): Promise<void> {
    this.#server = this.#launch(['gateway', 'run'], (text) => (this.output += text));
    const url = `${this.url}/readyz`;
    await this.until('the gateway is ready', () =>
      fetch(url, { signal: AbortSignal.timeout(5000) }).then(
        ({ ok }) => ok,
        () => false,
      ),
    );
  }

  /** Waits for a condition, and fails at once if the gateway dies. */
  async until(what: string, holds: () => unknown): Promise<void> {
    const deadline = Date.now() + PATIENCE_MS;
    while (!(await holds())) {
      const died = this.#server && !this.#children.has(this.#server);
      if (died || Date.now() > deadline) throw new Error(`Gave up waiting until ${what}.\n${this.output.slice(-4000)}`);
      await sleep(100);
    }
  }

  /** Ends every process that this home has running, by default as a crash would. */
  async kill(signal: NodeJS.Signals = 'SIGKILL'): Promise<void> {
    this.#server = undefined;
    await Promise.all([...this.#children].map((child) => child.kill(signal) && once(child, 'exit')));
  }

  async remove(): Promise<void> {
    await this.kill();
    rmSync(this.home, { recursive: true, force: true, maxRetries: 5 });
  }

  #launch(args: string[], print: (text: string) => void, timeout?: number): ChildProcess {
    // Built from nothing, so that no key or proxy setting of the caller reaches OpenClaw.
    const env = {
      PATH: `${dirname(process.execPath)}:/usr/bin:/bin`,
      HOME: this.home,
      TMPDIR: join(this.home, 'tmp'),
      NO_COLOR: '1',
      OPENCLAW_STATE_DIR: this.stateDir,
      OPENCLAW_DISABLE_BONJOUR: '1',
      OPENCLAW_NO_AUTO_UPDATE: '1',
      OPENCLAW_NO_RESPAWN: '1',
      OPENCLAW_EXEC_SHELL_SNAPSHOT: '0',
      DO_NOT_TRACK: '1',
      npm_config_offline: 'true',
      npm_config_update_notifier: 'false',
    };
    const child = spawn(process.execPath, [ENTRY, ...args], {
      env,
      cwd: this.home,
      stdio: ['ignore', 'pipe', 'pipe'],
      timeout,
    });
    for (const stream of [child.stdout, child.stderr]) stream.setEncoding('utf8').on('data', print);
    const kill = (): boolean => child.kill('SIGKILL');
    process.on('exit', kill);
    this.#children.add(child);
    return child.on('exit', () => {
      this.#children.delete(child);
      process.off('exit', kill);
    });
  }
}

function merge(base: unknown, over: unknown): unknown {
  const isRecord = (value: unknown): value is Record<string, unknown> => value?.constructor === Object;
  if (!isRecord(base) || !isRecord(over)) return over;
  return { ...base, ...Object.fromEntries(Object.keys(over).map((key) => [key, merge(base[key], over[key])])) };
}
