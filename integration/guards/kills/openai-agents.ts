// OpenAI Agents at its most durable. An approval stops the run before each call, so that its state can be saved there.
// The state is saved again before each model call, so that a tool's result is kept as soon as the SDK has it.
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Agent, type CallModelInputFilter, RunState, run, tool } from '@openai/agents-core';
import { atMostOnce } from 'loopwright';
import { FileCheckpointStore } from 'loopwright/node';
import * as z from 'zod';
import { agentsModel } from '../../../test/guards/models/openai-agents.ts';
import { job, nextTurn, noteUnknown, pay } from './job.ts';

const store = new FileCheckpointStore(join(job.dir, 'effects'));
const statePath = join(job.dir, 'state.json');

const payTool = tool({
  name: 'pay',
  description: 'Pays an invoice',
  parameters: z.object({ invoice: z.number() }),
  needsApproval: true,
  execute: async ({ invoice }, _context, details) => {
    if (!job.protects) return pay(invoice);
    const outcome = await atMostOnce(store, `pay/${details?.toolCall?.callId}`, () => pay(invoice));
    return noteUnknown(invoice, outcome);
  },
});
const model = agentsModel((_said, prompt) =>
  nextTurn(prompt.filter((item) => Object(item).type === 'function_call_result').length),
);
const agent = new Agent({ name: 'payer', model, tools: [payTool] });

function save(text: string): void {
  writeFileSync(`${statePath}.new`, text, { flush: true });
  renameSync(`${statePath}.new`, statePath);
}

const state: RunState<undefined, typeof agent> = existsSync(statePath)
  ? await RunState.fromString(agent, readFileSync(statePath, 'utf8'))
  : (await run(agent, 'Pay the invoices', { maxTurns: null })).state;
const callModelInputFilter: CallModelInputFilter = ({ modelData }) => {
  save(state.toString());
  return modelData;
};
do {
  for (const call of state.getInterruptions()) state.approve(call);
  save(state.toString());
} while ((await run(agent, state, { callModelInputFilter })).interruptions.length > 0);
