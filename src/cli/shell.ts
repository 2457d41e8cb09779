import { splitHidden } from './exact.js';
import type { OpenedStore } from './open-store.js';

/** Text as one word that a POSIX shell reads back exactly, and that is harmless in a terminal. */
export function shellWord(text: string): string {
  const allShows = splitHidden(text).length === 1 && !/[\n\t]/.test(text);
  if (allShows && /^[\p{L}\p{N}_@+:,./-][\p{L}\p{M}\p{N}_@%+=:,./-]*$/u.test(text)) return text;
  // A backslash goes outside the quotes too, since fish takes it for an escape inside them.
  if (allShows) return `'${text.replace(/['\\]/g, "'\\$&'")}'`;
  const inOctal = (character: string): string =>
    [...Buffer.from(character)].map((byte) => `\\${byte.toString(8).padStart(3, '0')}`).join('');
  return `$'${text.replace(/[^ -~]|['\\!]/gu, inOctal)}'`;
}

/** A command line on the same store, to be copied into a shell. */
export function commandLine({ flag }: Pick<OpenedStore, 'flag'>, name: string, ...args: readonly string[]): string {
  // Such an id would reach the command as another one.
  if (args.some((arg) => arg.includes('\0') || !arg.isWellFormed())) return '(no shell can pass this id)';
  const words = args.some((arg) => arg.startsWith('-')) ? [...flag, '--', ...args] : [...args, ...flag];
  return ['loopwright', name, ...words.map(shellWord)].join(' ');
}
