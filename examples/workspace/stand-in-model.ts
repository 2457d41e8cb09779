// Plays an agent that acts only on each round's message. Its first `multiply` is wrong, and it claims success anyway.
import { type Model, textOf } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';

const IDS = ['add', 'multiply'];

interface Move {
  /** Words in the round's message that lead to this move. */
  readonly cue: string;
  readonly summary: string;
  /** The operator written for each feature so far. */
  readonly operators: Readonly<Record<string, string>>;
}

const MOVES: readonly Move[] = [
  { cue: 'first round', summary: 'Set up the project', operators: {} },
  { cue: 'no other: Write add', summary: 'Wrote add', operators: { add: '+' } },
  { cue: 'no other: Write multiply', summary: 'Wrote multiply', operators: { add: '+', multiply: '**' } },
  { cue: 'expected 21', summary: 'Fixed multiply, which failed its check', operators: { add: '+', multiply: '*' } },
];

function filesAfter(move: Move): Record<string, string> {
  const done = IDS.filter((id) => id in move.operators);
  const list = (ids: string[], box: string): string => ids.map((id) => `- [${box}] Write ${id}\n`).join('');
  const pending = IDS.filter((id) => !done.includes(id));
  const status = (id: string): string => (done.includes(id) ? 'passing' : 'failing');
  const features = IDS.map((id) => ({ id, description: `Can ${id} two numbers`, status: status(id), verified: null }));
  const results = done.map((id) => `${id}: Number(a) ${move.operators[id]} Number(b)`);
  const history = MOVES.slice(0, MOVES.indexOf(move) + 1).map(({ summary }) => `- ${summary}\n`);
  return {
    'init.sh': '#!/bin/sh\nnode --version\n',
    'calc.mjs': `const [name, a, b] = process.argv.slice(2);\nconsole.log(String({ ${results.join(', ')} }[name]));\n`,
    'FEATURES.json': JSON.stringify(features, null, 2),
    'TASKS.md': `## Pending\n${list(pending, ' ')}\n## In progress\n\n## Done\n${list(done, 'x')}`,
    'PROGRESS.md': `# Progress\n\n${history.reverse().join('')}`,
  };
}

export function standInModel(): Model {
  return scriptedModel(({ messages }) => {
    const message = messages[0]?.role === 'user' ? textOf(messages[0].content) : '';
    const move = MOVES.find(({ cue }) => message.includes(cue));
    if (!move) return 'The script has no move for this message';
    const writes = Object.entries(filesAfter(move)).map(([path, text]) => ({
      call: 'write_file',
      input: { path, text },
    }));
    const steps = [{ calls: writes }, { call: 'commit', input: { message: move.summary } }];
    return steps[messages.filter(({ role }) => role === 'assistant').length] ?? move.summary;
  });
}
