import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** The systems that always have a desktop, and their programs that open a file as a double click does. */
const OPENERS: Partial<Record<NodeJS.Platform, string>> = { darwin: 'open', win32: 'explorer.exe' };

/** Whether a window would open where the user sits. */
export function hasDisplay(): boolean {
  const { DISPLAY, WAYLAND_DISPLAY, SSH_CONNECTION } = process.env;
  return process.platform in OPENERS ? !SSH_CONNECTION : Boolean(DISPLAY || WAYLAND_DISPLAY);
}

/**
 * Opens the server's own address in the user's browser. Other users can read a command line, so the browser is given a
 * private file that leads there.
 */
export async function openBrowser(url: string): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), 'loopwright-'));
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  const file = join(folder, 'open.html');
  writeFileSync(file, `<!doctype html><meta http-equiv="refresh" content="0;url=${url}">`, { mode: 0o600 });
  // Detached, so that Ctrl-C does not close a browser that this has started.
  const opener = spawn(OPENERS[process.platform] ?? 'xdg-open', [file], { detached: true, stdio: 'ignore' });
  opener.unref();
  await once(opener, 'spawn');
}
