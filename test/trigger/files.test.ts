import { readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { readTriggerSessions } from 'loopwright';
import { FileCheckpointStore, stopFiles, triggerLog } from 'loopwright/node';
import { describe, expect, it, vi } from 'vitest';
import { tempDir } from '../support/temp-dir.js';
import { harness, S } from './harness.js';

describe('stopFiles', () => {
  it('stops and resumes a trigger, whose status another store object can read', async () => {
    const dir = tempDir();
    const stopFlag = stopFiles(dir);
    const t = harness({ stopFlag, store: new FileCheckpointStore(join(dir, 'store')) });
    writeFileSync(join(dir, 'autonomous-loop.reviewer.stop'), '');
    await t.reply();
    const statuses = [];
    for await (const status of readTriggerSessions(new FileCheckpointStore(join(dir, 'store')))) statuses.push(status);
    expect(statuses).toMatchObject([{ ...S, phase: 'stopped' }]);
    await stopFlag.clear('reviewer');
    await vi.waitFor(() => expect(t.sent).toHaveLength(1), { timeout: 20_000 });
  }, 30_000);

  it('keeps every id in the folder, under a name of its own', async () => {
    const dir = join(tempDir(), 'new');
    const flag = stopFiles(dir);
    const ids = [
      '../../x',
      'a/b',
      'a%2Fb',
      'a\\b',
      '..',
      'nul\0',
      '\ud800',
      '\ud801',
      '大卫',
      'x'.repeat(999),
      'x'.repeat(998),
    ];
    for (const id of ids) {
      expect(flag.isSet(id)).toBe(false);
      await flag.set(id);
      expect(flag.isSet(id)).toBe(true);
      expect(dirname(flag.path(id))).toBe(dir);
    }
    expect(readdirSync(dir)).toHaveLength(ids.length);
    expect(readdirSync(dir)).toContain('autonomous-loop.大卫.stop');
  });

  it('counts a file that cannot be checked as present', () => {
    const dir = join(tempDir(), 'loop');
    symlinkSync(dir, dir);
    expect(stopFiles(dir).isSet('reviewer')).toBe(true);
  });
});

describe('triggerLog', () => {
  it('writes one line an event, with no secret, message or forged line', () => {
    const dir = tempDir();
    const log = triggerLog(dir);
    log({ ...S, type: 'message-sent', round: 1, message: 'private', idempotencyKey: 'k', resent: false });
    const error = new Error('Bearer abcdefgh12345678 refused\n2027 parked\u001b[2J');
    log({ ...S, sessionId: 's" a="\u2028b', type: 'send-error', error, attempt: 1, willRetry: true });
    const lines = readFileSync(join(dir, 'logs', 'autonomous-loop-reviewer.log'), 'utf8').split('\n');
    expect(lines.map((line) => line.replace(/^\d{4}-\S+Z /, ''))).toEqual([
      'message-sent sessionId="s" round=1 messageChars=7 idempotencyKey="k" resent=false',
      'send-error sessionId="s\\" a=\\" b" error="Bearer [redacted] refused 2027 parked [2J" attempt=1 willRetry=true',
      '',
    ]);
  });

  it('keeps two files an agent, each within maxBytes', () => {
    const dir = tempDir();
    const log = triggerLog(dir, { maxBytes: 10_000 });
    for (let n = 0; n < 200; n++) log({ ...S, agentId: '../a', type: 'parked', reason: 'x', detail: '长'.repeat(1e5) });
    const names = readdirSync(join(dir, 'logs')).sort();
    expect(names).toEqual(['autonomous-loop-..%2Fa.log', 'autonomous-loop-..%2Fa.log.1']);
    for (const name of names) expect(statSync(join(dir, 'logs', name)).size).toBeLessThanOrEqual(10_000);
  });
});
