import { styleText } from 'node:util';
import { escaped } from './exact.js';

export type Style = 'bold' | 'dim' | 'red' | 'green' | 'yellow' | 'cyan';

/** Characters that move the cursor, reorder text or take no room. The two joiners stay, as scripts and emoji need them. */
const HIDDEN = /(?![\u200c\u200d])[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu;

/** Stored text, whole, on one line. A character that a terminal would obey or hide is written as JSON escapes it. */
export function visible(text: string): string {
  return text.replace(HIDDEN, (hidden) => (hidden === '\n' ? '\\n' : escaped(hidden)));
}

/** Like `visible`, but its lines stay lines. Those after the first get `indent`, so none can pass for the command's own. */
export function visibleLines(text: string, indent: string = '  '): string {
  return text.replaceAll('\t', '  ').split(/\r?\n/).map(visible).join(`\n${indent}`);
}

/** Standard output and standard error. Its methods print text as it is, so pass stored text through `visible` first. */
export class Terminal {
  /** Aborts when the reader has gone, as `head` does. Later output is dropped. */
  readonly closed: AbortSignal;
  /** How wide the screen is. A pipe or a file has no limit. */
  readonly columns: number;
  readonly #out: NodeJS.WriteStream;
  readonly #err: NodeJS.WriteStream;
  readonly #hasColour: boolean;

  constructor(out: NodeJS.WriteStream, err: NodeJS.WriteStream) {
    const closing = new AbortController();
    const { NO_COLOR, FORCE_COLOR, TERM } = process.env;
    this.closed = closing.signal;
    this.columns = (out.isTTY && out.columns) || Infinity;
    this.#out = out;
    this.#err = err;
    this.#hasColour = !NO_COLOR && (FORCE_COLOR ? FORCE_COLOR !== '0' : out.isTTY && TERM !== 'dumb');
    err.on('error', () => {});
    out.on('error', (error: NodeJS.ErrnoException) => {
      if (error.code !== 'EPIPE' && !this.closed.aborted) {
        this.warn(`Could not write the output: ${error.message}`);
        process.once('exit', () => Object.assign(process, { exitCode: 1 }));
      }
      closing.abort();
    });
  }

  /** A line of the command's result. */
  print(line: string = ''): void {
    this.#write(`${line}\n`);
  }

  /** A value as one line of JSON, which is harmless in a terminal too. */
  printJson(value: unknown): void {
    this.print(visible(JSON.stringify(value)));
  }

  /** `printJson({ ...fields, [name]: list })`, for a list that may be longer than one string can be. */
  async printJsonWithList(fields: object, name: string, list: readonly object[]): Promise<void> {
    this.#write(visible(JSON.stringify({ ...fields, [name]: [] })).slice(0, -']}'.length));
    for (const [index, item] of list.entries()) {
      this.#write(`${index > 0 ? ',' : ''}${visible(JSON.stringify(item))}`);
      await this.drained();
    }
    this.print(']}');
  }

  /** A line for the person and not for a pipe. */
  note(line: string): void {
    this.#err.write(`${line}\n`);
  }

  warn(problem: string): void {
    this.note(`loopwright: ${problem}`);
  }

  /** Resolves once a slow reader has caught up, so that long output does not pile up in memory. */
  async drained(): Promise<void> {
    if (this.#out.writableNeedDrain && !this.closed.aborted) await new Promise((done) => this.#out.write('', done));
  }

  /** Colours text for standard output, if that is a terminal and `NO_COLOR` is not set. */
  paint(style: Style | undefined, text: string): string {
    return style && text && this.#hasColour ? styleText(style, text, { validateStream: false }) : text;
  }

  #write(text: string): void {
    if (!this.closed.aborted) this.#out.write(text);
  }
}
