import { execFile } from 'node:child_process';
import { inspect, promisify } from 'node:util';
import { AutonomousTrigger, consoleReporter, describeError, ExecutionLoop, RetryPolicy, tool } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import { expect, test } from 'vitest';

const S = 'Made0Up1Value2Abcdefgh3456789012';

test.for([
  ['deploy --token § --force', S],
  ['deploy --client-secret § --force', '"two words"'],
  ['deploy --password § --force', 'swordfish'],
  ['deploy --api-key=§ --force', S],
  ['curl -u admin:§ https://host.invalid', 'swordfish'],
  ["curl --user 'admin:§' https://host.invalid", S],
  ['mysql -u root -p§ shop', 'swordfish'],
  ['docker login -u me -p § host.invalid', 'swordfish'],
  ['redis-cli -h db -a § ping', 'swordfish'],
  ['git clone https://§@host.invalid/r.git', S],
  ['postgres://u:§@db.invalid/x', `p@${S}`],
  ['postgres://u:§@db.invalid/x', 'ab/cd+ef'],
  ['smtp://me@mail.invalid:§@host.invalid', 'swordfish'],
  ['https://u:§@host.invalid/@scope/name', 'swordfish'],
  ['redis://:§@cache.invalid', 'swordfish'],
  ['aws_secret_access_key = §', S],
  ['password: §', 'hunter2'],
  ['{"password": "§"}', 'two words'],
  ['{\\"private_key\\":\\"§\\"}', S],
  ['STRIPE_KEY=§ node app.js', S],
  ['Server=db;Uid=me;Pwd=§;', 'swordfish'],
  ['AccountName=a;AccountKey=§;', `${S}==`],
  ['Authorization: §', S],
  ['Authorization: Bot §', S],
  ['Authorization: Bearer §', 'swordfish'],
  ['x-api-key: §', 'MadeUpValueWithNoDigit'],
  ['expired: §.', `eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.${S}`],
  ['-----BEGIN PRIVATE KEY-----§', `\n${S}\n${S}`],
  ['-----BEGIN RSA PRIVATE KEY-----§-----END RSA PRIVATE KEY----- is bad', `\\n${S}\\n`],
  ['POST https://hooks.slack.com/services/§ failed', `T0/B0/${S}`],
  ['bad key §.', `glpat-${S}`],
  ['bad key §', `npm_${S}abcd`],
  ['bad key §', `SG.${S}.${S}`],
])('the secret is masked in: %s', ([text, secret]) => {
  const masked = text.replace('§', '[redacted]');
  expect(describeError(new Error(text.replace('§', secret)))).toBe(masked);
  const lines = [];
  consoleReporter({ write: (line) => lines.push(line) })({ type: 'nudge', text: masked });
  expect(lines).toEqual([`[Nudge] ${masked}`]);
});

test.for([
  'Add Bearer authentication',
  'Use Bearer token-based sign-in',
  'Authorization: required for this route',
  'The option --token is required',
  'usage: deploy --token <value> --password-stdin',
  'Unexpected token: identifier',
  'const token = readToken(request)',
  'max_tokens: 100000 is too large',
  'docker run -u 1000:1000 image',
  'git clone ssh://git@host.invalid:22/r.git',
  'GET http://localhost:3000/@vite/client and http://[::1]:3000/@fs/a',
  'https://host.invalid:8443?to=me@mail.invalid',
  'cannot import hf_hub_download, or read npm_config_registry',
  'expected -----BEGIN PRIVATE KEY----- at the start',
  'commit 9fceb02d0ae598e95dc970b74767f19372d61af8 not found',
])('ordinary words are left alone: %s', (text) => {
  expect(describeError(new Error(text))).toBe(text);
});

test.for(['--token ', '-u a:', 'Authorization: ', 'password: "', '-----BEGIN PRIVATE KEY-----\n', 'eyJaaaaaaaa.a.'])(
  'a secret of any length is masked after %j',
  (label) => {
    expect(describeError(new Error(label + 'a'.repeat(2e7)))).toMatch(/^.{0,30}\[redacted\]$/);
  },
);

class ApiError extends Error {
  status = 503;
  request = {
    headers: { authorization: `Custom ${S}`, 'x-api-key': [S], 'Ocp-Apim-Subscription-Key': S, 'X-Auth': S },
    url: new URL(`https://u:${S}@host.invalid`),
  };
  self = this;
}

const retry = new RetryPolicy({ maxRetries: 1, minDelayMs: 1 });
const logged = (value) => inspect(value, { depth: null, showHidden: true, maxStringLength: null });

test.for([
  ["a command's error", () => promisify(execFile)('false', ['--token', S]).catch((error) => error)],
  ['a request with its headers', () => new ApiError('Busy')],
  ['a cause', () => new AggregateError([new Error('No', { cause: `password=${S}` })], 'All failed')],
  ['a DOMException', () => new DOMException(`https://${S}@host.invalid`, 'NetworkError')],
])('no event or result holds the secret in %s, and its class and code stay', async ([, make]) => {
  const thrown = await make();
  const before = logged(thrown);
  const fail = () => Promise.reject(thrown);
  const tools = { run: tool({ idempotent: true, execute: fail }) };
  const model = scriptedModel([{ call: 'run' }, thrown, thrown]);
  const loop = new ExecutionLoop({ model, tools, retry: { model: retry, tools: retry } });
  const trigger = new AutonomousTrigger({ send: fail, retry, delayMs: 0, defaultMessage: 'Go on' });
  const events = [];
  for (const source of [loop, trigger]) source.on('*', (event) => events.push(event));
  const result = await loop.run('Go');
  const session = { agentId: 'a', sessionId: 's' };
  await trigger.resume(session);
  await trigger.settled(session);
  await trigger.close();

  expect(events.map(({ type }) => type)).toEqual(expect.arrayContaining(['retry', 'end', 'send-error']));
  expect(logged([events, result])).not.toContain(S);
  expect(result.error).toBeInstanceOf(thrown.constructor);
  expect([result.error.code, result.error.status]).toEqual([thrown.code, thrown.status]);
  expect(logged(thrown)).toBe(before);
});

test('an error with no secret is passed on as it was thrown', async () => {
  const thrown = Object.assign(new Error('No'), { status: 400 });
  expect((await new ExecutionLoop({ model: scriptedModel([thrown]) }).run('Go')).error).toBe(thrown);
});
