import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import manifest from '../../package.json' with { type: 'json' };

export interface Help {
  /** Such as `loopwright ls`. */
  readonly command: string;
  readonly text: string;
}

/** What `--help` prints, for the built command as a whole and then for each command that it lists. */
export async function readCommandHelp(): Promise<Help[]> {
  const general = await helpOf();
  const names = /^Commands:\n(.*?)\n\n/ms.exec(general.text)?.[1]?.match(/(?<=^ {2})\S+/gm);
  if (!names) throw new Error('`loopwright --help` has no list of commands');
  return [general, ...(await Promise.all(names.map((name) => helpOf(name))))];
}

async function helpOf(...words: string[]): Promise<Help> {
  const args = [manifest.bin.loopwright, ...words, '--help'];
  const { stdout } = await promisify(execFile)(process.execPath, args);
  return { command: ['loopwright', ...words].join(' '), text: stdout.trim() };
}
