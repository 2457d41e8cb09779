// A power cut cannot be staged, so these watch the store's calls to the disk, and hold them back or fail them.
import { fstatSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { FileCheckpointStore } from 'loopwright/node';
import { beforeEach, expect, test, vi } from 'vitest';
import { tempDir } from '../support/temp-dir.js';
import { entries, entry, fileStore } from './support.js';

const disk = vi.hoisted(() => ({ syncFile: vi.fn(), syncFolder: vi.fn() }));

vi.mock('node:fs', async (original) => {
  const fs = await original();
  const fdatasync = (fd, done) => Promise.resolve(disk.syncFile(fd)).then(() => fs.fdatasync(fd, done), done);
  return { ...fs, fdatasync };
});
vi.mock('node:fs/promises', async (original) => {
  const fs = await original();
  const open = async (path, flags) =>
    Object.assign(await fs.open(path, flags), { sync: async () => disk.syncFolder(path) });
  return { ...fs, open };
});
beforeEach(() => void vi.resetAllMocks());

const failure = (code) => Object.assign(new Error(code), { code });

test.for([0, 1])('an append at %i is acknowledged only after its bytes are synced', async (length) => {
  const { store, path } = fileStore({});
  await store.append('s', 0, entries(length));
  const events = [];
  disk.syncFile.mockImplementationOnce(async (fd) => {
    const { ino, size } = fstatSync(fd);
    // A slow disk: an append that did not wait for it would be acknowledged first.
    await setTimeout(200);
    events.push({ ino, size });
  });
  await store.append('s', length, [entry(length)]);
  events.push('acknowledged');
  const { ino, size } = statSync(path());
  expect(events).toEqual([{ ino, size }, 'acknowledged']);
});

test('an append whose sync fails is not acknowledged', async () => {
  disk.syncFile.mockRejectedValue(failure('EIO'));
  await expect(fileStore({}).store.append('s', 0, entries(1))).rejects.toMatchObject({ code: 'EIO' });
});

test('a folder that cannot be synced is accepted, and one whose sync fails is not', async () => {
  const store = new FileCheckpointStore(join(tempDir(), 'new'));
  disk.syncFolder.mockRejectedValue(failure('EINVAL'));
  await store.append('s', 0, entries(1));
  expect(await store.load('s')).toEqual(entries(1));
  await store.delete('s');
  expect(disk.syncFolder).toHaveBeenCalledTimes(3);
  disk.syncFolder.mockRejectedValue(failure('EIO'));
  await expect(store.append('s', 0, entries(1))).rejects.toMatchObject({ code: 'EIO' });
});

test('a hold syncs nothing but the name of a folder that it creates, which the journals will need', async () => {
  const parent = tempDir();
  const store = new FileCheckpointStore(join(parent, 'new'));
  for (const token of ['one', 'two']) {
    await store.hold(token);
    await store.release(token);
  }
  expect([disk.syncFolder.mock.calls, disk.syncFile.mock.calls]).toEqual([[[parent]], []]);
});
