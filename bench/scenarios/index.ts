import type { Scenario } from '../harness/measure.ts';

/** Each is imported on demand, so that a peer's process does not hold loopwright. */
export const SCENARIOS = {
  steps: async () => (await import('./side-by-side.ts')).steps,
  'late-step': async () => (await import('./side-by-side.ts')).lateStep,
  deltas: async () => (await import('./side-by-side.ts')).deltas,
  concurrent: async () => (await import('./side-by-side.ts')).concurrent,
  heap: async () => (await import('./side-by-side.ts')).heap,
  durable: async () => (await import('./side-by-side.ts')).durable,
  import: async () => (await import('./footprint.ts')).importAlone,
  'import-with-zod': async () => (await import('./footprint.ts')).importWithZod,
  install: async () => (await import('./footprint.ts')).install,
  'object-result': async () => (await import('./replies.ts')).objectResult,
  'many-calls': async () => (await import('./replies.ts')).manyCalls,
  resume: async () => (await import('./sessions.ts')).resume,
  'late-message': async () => (await import('./sessions.ts')).lateMessage,
  list: async () => (await import('./sessions.ts')).list,
  trigger: async () => (await import('./sessions.ts')).trigger,
  testing: async () => (await import('./subpaths.ts')).testing,
  'mcp-list': async () => (await import('./subpaths.ts')).mcpList,
  workspace: async () => (await import('./subpaths.ts')).workspace,
  config: async () => (await import('./subpaths.ts')).config,
  guard: async () => (await import('./guards.ts')).alone,
  'guard-in-host': async () => (await import('./guards.ts')).inHost,
  plugin: async () => (await import('./plugin.ts')).plugin,
  'rate-limit': async () => (await import('./rate-limit.ts')).rateLimit,
  'memory-runs': async () => (await import('./memory.ts')).runs,
  'memory-rounds': async () => (await import('./memory.ts')).rounds,
} satisfies Record<string, () => Promise<Scenario>>;

export type ScenarioName = keyof typeof SCENARIOS;
