import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join, resolve } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { mockProvider } from '../support/mock-provider.js';
import { tempDir } from '../support/temp-dir.js';

function start(cwd, { args = [], env = {} } = {}) {
  const argv = ['--import', resolve('node_modules/tsx/dist/loader.mjs'), resolve('examples/digest/main.ts'), ...args];
  const child = spawn(process.execPath, argv, { cwd, env });
  onTestFinished(() => void child.kill('SIGKILL'));
  const job = { child, output: '', done: once(child, 'close').then(([code]) => code) };
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (job.output += chunk));
  return job;
}

const page = (dir, name) => readFileSync(join(dir, 'digest', name), 'utf8');
const journals = (dir) =>
  readdirSync(join(dir, '.loops/digest'))
    .map((name) => readFileSync(join(dir, '.loops/digest', name)))
    .join();

/** Serves one feed, and pages that are none. `onRequest` may hold a request back. */
async function feedServer(onRequest = () => {}) {
  const server = createServer(async (request, response) => {
    await onRequest(request.url);
    if (request.url.startsWith('/feed')) response.end(readFileSync('examples/digest/samples/workshop.rss'));
    else if (request.url === '/page') response.end('<html>Hello</html>');
    else response.writeHead(404).end();
  }).listen(0, '127.0.0.1');
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, 'listening');
  return `http://127.0.0.1:${server.address().port}`;
}

test('with no key, the stand-in digests the samples, through a retry and several rounds', async () => {
  const dir = tempDir();
  const job = start(dir);
  expect(await job.done).toBe(0);
  expect(job.output).toMatch(
    /stand-in.*\[Think].*\[Act].*\[Observe].*\[Done].*\[Retry] web_fetch.*503.*skipped-stop-token/s,
  );
  expect(job.output.match(/message-sent/g)).toHaveLength(3);
  expect(job.output).toMatch(/node dist\/cli\/main\.js ui --store \.loops\/digest\n$/);
  expect(page(dir, 'topic-1.html')).toContain('An autumn sowing crops weeks earlier');
  expect(page(dir, 'topic-2.html')).toContain('<a href="https://example.com/sky/jupiter">Jupiter’s moons');
  for (const name of ['topic-3.html', 'index.html']) {
    expect(page(dir, name)).toContain('&lt;script&gt;alert(1)');
    expect(page(dir, name)).not.toMatch(/<script|javascript:/);
  }
});

test('killed in a tool and started again, it resumes; once finished, it begins a new edition', async () => {
  const dir = tempDir();
  const requests = [];
  const origin = await feedServer((url) => requests.push(url) === 2 && first.child.kill('SIGKILL') && first.done);
  const args = [`${origin}/feed-a?token=hunter2`, `${origin}/feed-b`];
  const first = start(dir, { args });
  await first.done;

  const second = start(dir, { args });
  expect(await second.done).toBe(0);
  expect(second.output).toContain('[Resume]');
  expect(requests).toEqual(['/feed-a?token=hunter2', '/feed-b', '/feed-b']);
  expect(page(dir, 'index.html').match(/topic-\d/g)).toEqual(['topic-1', 'topic-2']);
  expect(journals(dir) + first.output + second.output).not.toContain('hunter2');

  const third = start(dir, { args });
  await expect.poll(() => third.output).toMatch(/Session digest-\w+-2/);
});

test('a stop file holds it, and a feed that cannot be read is reported', async () => {
  const dir = tempDir();
  const origin = await feedServer();
  const stopFile = join(dir, '.loops/digest/autonomous-loop.digest.stop');
  mkdirSync(join(stopFile, '..'), { recursive: true });
  writeFileSync(stopFile, '');
  const job = start(dir, { args: [`${origin}/page`, `${origin}/gone`] });
  await expect.poll(() => job.output).toContain('skipped-stop-flag');
  expect(job.output).not.toContain('message-sent');
  rmSync(stopFile);
  expect(await job.done).toBe(0);
  expect(page(dir, 'index.html')).toMatch(/not an RSS or Atom feed.*HTTP 404/s);
});

test.for(['OPENAI', 'ANTHROPIC'])('with %s_API_KEY it uses that model, whose calls are confined', async (provider) => {
  const dir = tempDir();
  mkdirSync(join(dir, 'digest'));
  symlinkSync('../outside.html', join(dir, 'digest/index.html'));
  const fetched = [];
  const origin = await feedServer((url) => fetched.push(url));
  const write = (path) => ({ name: 'write_file', input: { path, title: '<b>Mine</b>', stories: [] } });
  const read = (path) => ({ name: 'web_fetch', input: { url: origin + path } });
  const { baseURL, requests } = await mockProvider([
    { calls: [read('/feed'), read('/elsewhere'), write('../outside.html')] },
    'Read the feed.',
    { calls: [write('index.html')] },
    'All written.\n**DONE**',
  ]);
  const env = { [`${provider}_API_KEY`]: 'the-key-1234', [`${provider}_BASE_URL`]: baseURL };
  const job = start(dir, { args: [`${origin}/feed`], env });

  expect(await job.done).toBe(0);
  expect(JSON.stringify(requests[0].headers)).toContain('the-key-1234');
  expect(JSON.stringify(requests[1].body)).toContain('Sharpen before you force it');
  expect([fetched, existsSync(join(dir, 'outside.html'))]).toEqual([['/feed'], false]);
  expect(page(dir, 'index.html')).toContain('&lt;b&gt;Mine');
  expect(journals(dir) + job.output).not.toMatch(/the-key-1234|stand-in/);
});

test('it fails with the cause for a bad argument, and for a model that refuses the key', async () => {
  const badUrl = start(tempDir(), { args: ['file:///etc/passwd'] });
  const withPassword = start(tempDir(), {
    args: [`${(await feedServer()).replace('//', '//me:hunter2@')}/feed?k=hunter2`],
  });
  expect([await withPassword.done, withPassword.output]).toEqual([1, expect.not.stringContaining('hunter2')]);
  const { baseURL } = await mockProvider(() => ({ status: 401, body: { error: { message: 'Bad key' } } }));
  const badKey = start(tempDir(), { env: { OPENAI_API_KEY: 'x', OPENAI_BASE_URL: baseURL } });
  expect([await badUrl.done, await badKey.done]).toEqual([1, 1]);
  expect(badUrl.output).toContain('must be an http or https URL');
  expect(badKey.output).toMatch(/The digest is unfinished.*Bad key/);
});
