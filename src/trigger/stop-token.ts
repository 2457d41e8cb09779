import { endsInFence, splitThinking } from '../model/reply-text.js';

/** Bold, italics, a code span or a full stop, including the Chinese one. */
const DECORATION = /^[*_`.\u3002]{0,8}$/;
/** A token such as `<promise>COMPLETE</promise>`, which ordinary prose does not hold. */
const ELEMENT = /^<([\w-]+)>.+<\/\1>$/;

/**
 * The token on the last line of `text`, outside any fence and after any thinking. It must stand alone, bare or
 * decorated, unless it is written as an element.
 */
export function findStopToken(text: string, tokens: readonly string[]): string | undefined {
  const lines = (splitThinking(text)?.answer ?? text).trimEnd().split(/\r\n?|\n/);
  const last = lines.pop()?.trim() ?? '';
  const token = tokens.find(
    (candidate) =>
      last.includes(candidate) && (ELEMENT.test(candidate) || DECORATION.test(last.replace(candidate, ''))),
  );
  return token !== undefined && !endsInFence(lines) ? token : undefined;
}
