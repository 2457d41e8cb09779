import * as z from 'zod/mini';
import type { Model, ModelRequest } from '../model/model.js';
import { callback, checkOptions, identifier, misuse } from '../support/options.js';
import { redact } from '../support/redact.js';
import { printable } from '../support/text.js';
import type { ActiveRun } from './active-run.js';
import type { ModelDecision } from './hook-types.js';
import { askHook, isStop, recordStop } from './hooks.js';
import { withFormat } from './system-prompt.js';

/** What a model call is made with. */
export interface ModelSetup extends Pick<ModelRequest, 'system' | 'tools' | 'toolChoice'> {
  readonly model: Model;
}

const decisionSchema = z.strictObject({
  system: z.optional(z.string()),
  tools: z.optional(z.array(identifier)),
  toolChoice: z.optional(
    z.union(
      [z.enum(['auto', 'none', 'required']), z.strictObject({ tool: identifier })],
      "expected 'auto', 'none', 'required' or { tool }",
    ),
  ),
  model: z.optional(callback),
}) as z.ZodMiniType<ModelDecision>;

/** Sets up the next model call, for a loop with `beforeModel` or a `system` function. Resolves to nothing after a stop. */
export async function setUpModelCall(run: ActiveRun): Promise<ModelSetup | undefined> {
  const { config, state } = run;
  let live: ModelDecision = {};
  // A journal can hold neither a model nor a secret, so for those alone the hooks are asked again after a crash.
  if (config.hooks.beforeModel.length > 0 && state.run.setup?.partial !== false) {
    const decided = await askHooks(run);
    if (!decided) return undefined;
    live = decided;
    if (!state.run.setup) recordSetup(run, live);
  }

  const { tools, toolChoice = 'auto', system: isRecorded } = state.run.setup ?? {};
  const system = live.system ?? (isRecorded ? state.system : await ownSystem(run));
  await run.journal.save();
  return {
    model: live.model ?? config.model,
    system: withFormat(system, config),
    tools: tools ? config.toolSpecs.filter(({ name }) => tools.includes(name)) : config.toolSpecs,
    toolChoice,
  };
}

/** A later hook replaces what an earlier one chose, but cannot bring back a tool that it left out. */
async function askHooks(run: ActiveRun): Promise<ModelDecision | undefined> {
  let all: ModelDecision = {};
  for (const hook of run.config.hooks.beforeModel) {
    const decision = await askHook(run, 'beforeModel', decisionSchema, hook(run.view()));
    if (isStop(decision)) return void recordStop(run, 'beforeModel', decision);
    const { system = all.system, toolChoice = all.toolChoice, model = all.model, tools } = decision ?? {};
    checkTools('tools', tools, [...run.config.tools.keys()]);
    all = { system, toolChoice, model, tools: tools?.filter((name) => all.tools?.includes(name) ?? true) ?? all.tools };
  }
  if (typeof all.toolChoice === 'object')
    checkTools('toolChoice', [all.toolChoice.tool], all.tools ?? [...run.config.tools.keys()]);
  return all;
}

function checkTools(key: string, names: readonly string[] | undefined, known: readonly string[]): void {
  const unknown = names?.find((name) => !known.includes(name));
  if (unknown === undefined) return;
  throw misuse(
    'beforeModel',
    `${key}: there is no tool "${printable(unknown)}" among ${printable(known.join(', ') || 'none', 500)}`,
  );
}

function recordSetup(run: ActiveRun, { system, tools, toolChoice, model }: ModelDecision): void {
  const isWhole = system === undefined || recordSystem(run, system);
  const partial = !isWhole || model !== undefined || undefined;
  run.record({
    type: 'hook',
    hook: 'beforeModel',
    system: system !== undefined || undefined,
    tools,
    toolChoice,
    partial,
  });
}

/** Records a system prompt if it is not the last one recorded. Returns whether the record is the whole of it. */
function recordSystem(run: ActiveRun, system: string): boolean {
  if (system === run.state.system) return true;
  const text = redact(system).toWellFormed();
  if (text !== run.state.system) run.record({ type: 'system', text });
  return text === system;
}

/** A `system` function is asked once each time a run is taken up, so that the prompt only grows. */
async function ownSystem(run: ActiveRun): Promise<string | undefined> {
  const { ownSystem: source } = run.config;
  if (typeof source !== 'function') return source;
  if (run.system === undefined) {
    run.system = checkOptions('system', z.string(), await run.scope.race(source(run.context, run.view())));
    if (!run.state.run.setup?.system) recordSystem(run, run.system);
  }
  return run.system;
}
