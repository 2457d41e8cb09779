import { join } from 'node:path';
import { BACKGROUND_CONTEXT as context } from '@earendil-works/chord/context';
import { AssistantEntry, ToolResultEntry, UserEntry } from '@earendil-works/pi-durable';
import { openNodeSqliteStorage } from '@earendil-works/pi-durable/storage/sqlite/node';
import { COLD_ID, type OpenLongSession, type PastStep, pastMessages } from '../../harness/long-session.ts';
import { assistantMessage } from '../pi-model.ts';
import { agent, ask, openHarness } from './adapter.ts';

function entriesOf(steps: readonly PastStep[]): { kind: string; model: object[] }[] {
  const timestamp = Date.now();
  const pairs = steps.flatMap(({ id, input, result }) => [
    {
      kind: AssistantEntry.kind,
      model: [assistantMessage([{ type: 'toolCall', id, name: 'lookup', arguments: input }], 'toolUse')],
    },
    {
      kind: ToolResultEntry.kind,
      model: [
        {
          role: 'toolResult',
          toolCallId: id,
          toolName: 'lookup',
          content: [{ type: 'text', text: result }],
          isError: false,
          timestamp,
        },
      ],
    },
  ]);
  return [
    { kind: UserEntry.kind, model: [{ role: 'user', content: COLD_ID, timestamp }] },
    ...pairs,
    { kind: AssistantEntry.kind, model: [assistantMessage([{ type: 'text', text: 'Done' }], 'stop')] },
  ];
}

/** On SQLite, which its manual advises for long sessions. A `reset` makes the cut. */
export const longSession: OpenLongSession = async (dir, isCut) => {
  const harness = await openHarness(await openNodeSqliteStorage(join(dir, 'db.sqlite')));
  const root = await harness.root(context, { agent });
  const append = (messages: PastStep[][]): Promise<void> =>
    root.commit(async (tx) => {
      for (const entry of messages.flatMap(entriesOf)) await tx.appendEntry(root.id, entry as never);
    }, context);
  return {
    async fill(steps) {
      const past = pastMessages(steps);
      await append(past.slice(0, -1));
      if (isCut) await root.reset(undefined, context);
      await append(past.slice(-1));
    },
    run: (id) => ask(root, id),
    close: () => harness.close(context),
  };
};
