import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { vi } from 'vitest';
import { tinyModel } from './tiny-model.js';

/** Starts `llama-server`, which must be on the PATH, on loopback with a window of 2,048 tokens. */
export async function startServer(): Promise<{ url: string; stop(): Promise<void> }> {
  const home = mkdtempSync(join(tmpdir(), 'loopwright-llama-'));
  const model = join(home, 'tiny.gguf');
  writeFileSync(model, tinyModel());
  const port = await freePort();
  const template = join(import.meta.dirname, 'template.jinja');
  const flags = {
    model,
    host: '127.0.0.1',
    port,
    'ctx-size': 2048,
    parallel: 1,
    threads: 1,
    'chat-template-file': template,
  };
  const args = Object.entries(flags).flatMap(([flag, value]) => [`--${flag}`, `${value}`]);
  const child = spawn('llama-server', [...args, '--jinja', '--offline'], {
    env: { PATH: process.env.PATH, HOME: home },
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  let log = '';
  child.stderr.on('data', (chunk) => {
    log = `${log}${chunk}`.slice(-4000);
  });
  await once(child, 'spawn');
  const exited = once(child, 'exit');
  const stop = async () => {
    child.kill('SIGKILL');
    await exited;
    rmSync(home, { recursive: true });
  };

  const url = `http://127.0.0.1:${port}`;
  const isUp = async () => (await fetch(`${url}/health`)).ok;
  await vi
    .waitUntil(() => isUp().catch(() => false), { timeout: 40_000, interval: 100 })
    .catch(async () => {
      await stop();
      throw new Error(`llama-server did not start:\n${log}`);
    });
  return { url, stop };
}

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}
