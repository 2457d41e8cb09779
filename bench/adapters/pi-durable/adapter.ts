// This folder has its own package.json, because pi-durable needs an older pi-ai than pi-agent-core does.
import { BACKGROUND_CONTEXT as context } from '@earendil-works/chord/context';
import { createAssistantMessageEventStream } from '@earendil-works/pi-ai';
import { createModels, createProvider } from '@earendil-works/pi-ai/models';
import { AssistantEntry, createRegistry, defineExtension, defineTool, Harness } from '@earendil-works/pi-durable';
import { openNodeJsonlStorage } from '@earendil-works/pi-durable/storage/jsonl/node';
import { num, obj, str } from '@earendil-works/pi-schema';
import { lookup } from '../../harness/workload.ts';
import type { Adapter } from '../index.ts';
import { firstText, piModel, streamFunction } from '../pi-model.ts';

/** JSON Lines, with fsync. */
export async function piDurable(dir: string): Promise<Adapter> {
  // The two versions of pi-ai have the same stream, but its private fields make the types differ.
  const stream = streamFunction(createAssistantMessageEventStream as never) as never;
  const models = createModels();
  models.setProvider(
    createProvider({
      id: piModel.provider,
      models: [piModel as never],
      api: { stream, streamSimple: stream },
      auth: { apiKey: { name: 'none', resolve: async () => ({ auth: {} }) } },
    }),
  );
  const tool = defineTool({
    name: 'lookup',
    description: 'lookup',
    parameters: obj({ i: num(), q: str() }),
    execute: async (input) => ({ output: [{ type: 'text', text: await lookup(input) }] }),
  });
  const registry = createRegistry();
  registry.install(defineExtension({ name: 'bench', tools: [tool] }));
  const storage = await openNodeJsonlStorage(dir, context, { fsync: true });
  const harness = await Harness.open(storage, { models, registry }, context);
  const agent = { model: { provider: piModel.provider, modelId: piModel.id } };

  return {
    async run(id) {
      const conversation = await harness.createConversation({ ownership: { kind: 'ownerless' }, agent }, context);
      const submission = await conversation.submit({ type: 'input', content: id }, context);
      const settled = await submission.wait(context);
      if (settled.status !== 'done' || settled.answer === undefined) throw new Error(JSON.stringify(settled));
      const { answer } = settled;
      const entry = await conversation.commit((tx) => tx.entry(AssistantEntry, answer), context);
      return firstText(entry?.model?.[0]?.content);
    },
    close: () => harness.close(context),
  };
}
