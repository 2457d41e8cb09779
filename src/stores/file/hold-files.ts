import { readFileSync, statSync, unlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { HoldBackend, HoldRecord } from '../holds.js';
import { ifPresent, unlessMissing } from './missing.js';

const HOLD_NAME = /^\.loopwright-([A-Za-z0-9-]+)\.hold$/;

/** A file for each hold, beside the journals. It names the holder, and its modification time is the last refresh. */
export class HoldFiles implements HoldBackend {
  readonly trustsLivingProcess = true;
  readonly #dir: string;
  readonly #makeFolder: () => Promise<void>;

  constructor(dir: string, makeFolder: () => Promise<void>) {
    this.#dir = dir;
    this.#makeFolder = makeFolder;
  }

  async add(token: string, holder: string): Promise<void> {
    await this.#makeFolder();
    this.#write(token, holder);
  }

  async refresh(tokens: readonly string[], holder: string): Promise<void> {
    const now = new Date();
    for (const token of tokens) {
      try {
        utimesSync(this.#pathOf(token), now, now);
      } catch (error) {
        unlessMissing(error);
        this.#write(token, holder);
      }
    }
  }

  async remove(tokens: readonly string[]): Promise<void> {
    for (const token of tokens) ifPresent(() => unlinkSync(this.#pathOf(token)));
  }

  async read(token: string): Promise<HoldRecord | undefined> {
    const path = this.#pathOf(token);
    return ifPresent(() => ({ token, holder: readFileSync(path, 'utf8'), ageMs: Date.now() - statSync(path).mtimeMs }));
  }

  async readAll(): Promise<HoldRecord[]> {
    const tokens = (await readdir(this.#dir)).flatMap((name) => HOLD_NAME.exec(name)?.[1] ?? []);
    // One that cannot be read, such as another user's, must not keep the rest from being removed.
    const records = await Promise.all(tokens.map((token) => this.read(token).catch(() => undefined)));
    return records.filter((record) => record !== undefined);
  }

  #write(token: string, holder: string): void {
    writeFileSync(this.#pathOf(token), holder, { mode: 0o600 });
  }

  #pathOf(token: string): string {
    return join(this.#dir, `.loopwright-${token}.hold`);
  }
}
