/** A library, set up with the workload's model and tool. Both functions give the final answer. */
export interface Adapter {
  run(id: string): Promise<unknown>;
  stream?(id: string, onDelta: () => void): Promise<unknown>;
  close?(): unknown;
}

/** A durable adapter writes under `dir`. */
type Open = (dir: string) => Promise<Adapter>;

/** Each is imported on demand, so that a process holds one library. */
const ADAPTERS: Record<string, Open> = {
  loopwright: async () => (await import('./loopwright.ts')).plain(),
  'loopwright:for-await': async () => (await import('./loopwright.ts')).forAwait(),
  'loopwright:file': async (dir) => (await import('./loopwright-stores.ts')).file(dir),
  'loopwright:sqlite-NORMAL': async (dir) => (await import('./loopwright-stores.ts')).sqlite(dir, 'NORMAL'),
  'loopwright:sqlite-FULL': async (dir) => (await import('./loopwright-stores.ts')).sqlite(dir, 'FULL'),
  'loopwright:ai-sdk': async () => (await import('./loopwright-ai-sdk.ts')).throughProvider(),
  'loopwright:mcp': async () => (await import('./loopwright-mcp.ts')).throughMcp(),
  'loopwright:otel': async () => (await import('./loopwright-otel.ts')).traced(),
  bare: async () => (await import('./bare.ts')).bare(),
  pi: async () => (await import('./pi.ts')).pi(),
  'pi:durable': async (dir) => (await import('./pi-durable/adapter.ts')).piDurable(dir),
  'ai-sdk': async () => (await import('./ai-sdk.ts')).generating(),
  'ai-sdk:stream': async () => (await import('./ai-sdk.ts')).streaming(),
  'openai-agents': async () => (await import('./openai-agents.ts')).openAiAgents(),
  langgraph: async () => (await import('./langgraph.ts')).langGraph(),
  'langgraph:sqlite-NORMAL': async (dir) => (await import('./langgraph-sqlite.ts')).deltaChannel(dir, 'NORMAL'),
  'langgraph:sqlite-FULL': async (dir) => (await import('./langgraph-sqlite.ts')).deltaChannel(dir, 'FULL'),
  mastra: async () => (await import('./mastra.ts')).mastra(),
};

export async function openAdapter(subject: string, dir: string = '.'): Promise<Adapter> {
  const open = ADAPTERS[subject];
  if (!open) throw new Error(`There is no adapter "${subject}"`);
  return open(dir);
}
