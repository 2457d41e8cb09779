import type { ActiveRun } from '../loop/active-run.js';
import type { ModelSetup } from '../loop/before-model.js';
import { callModel } from '../loop/call-model.js';
import { recordUsage } from '../loop/spending.js';
import { isCall, textOf, userMessage } from '../model/message.js';
import type { ModelRequest } from '../model/model.js';
import { quote } from '../model/quote.js';
import { isBlank } from '../support/text.js';
import type { Cut } from './compaction.js';

export const SUMMARY_NOTE = '[Earlier messages were replaced by this summary of them.]\n';

const INSTRUCTIONS =
  'Summarise this conversation, so that the agent can go on without it. Keep what the user asked for, every action ' +
  'that was taken and its outcome, the facts and identifiers found, and what is left to do.';
const ONLY_TEXT = 'Call no tool, and answer with the summary alone, in plain text.';

/** How much of each call and result a transcript quotes: at the first try, and after an overflow. */
const QUOTED_CHARS = [4000, 250];

/** A summary of the messages that a cut removes. If the model gives no whole one, that is recorded, and this is `null`. */
export async function summarise(run: ActiveRun, cut: Cut, setup: ModelSetup | undefined): Promise<string | null> {
  const own = (setup ?? run.config).model;
  const { model = own } = run.config.compaction?.summary ?? {};
  let problem: 'blank' | 'cut-off' | 'overflow' = 'overflow';
  for (const request of requestsFor(run, cut, setup, model === own)) {
    const reply = await callModel(run, model, request, false).catch((error: unknown) => {
      const { kind } = run.config.modelRetry.classify(error);
      // A transcript is shorter, and has no file or tool that could be refused.
      const mayDoBetter = kind === 'context-overflow' || (kind === 'permanent' && request.forSummary);
      if (run.scope.aborted || !mayDoBetter) throw error;
    });
    if (!reply) continue;
    recordUsage(run, reply.usage, reply.modelId);
    const text = textOf(reply.content);
    if (reply.finish === 'stop' && !isBlank(text) && !reply.content.some(isCall)) return text;
    problem = reply.finish === 'length' || reply.finish === 'continue' ? 'cut-off' : 'blank';
    // A model that went on with its work may do better with no tools in sight.
    if (!request.forSummary || !reply.content.some(isCall)) break;
  }
  run.record({ type: 'no-summary', problem });
  return null;
}

/** The ways to ask, the cheapest first. */
function* requestsFor(
  { config, state }: ActiveRun,
  cut: Cut,
  setup: ModelSetup | undefined,
  isCached: boolean,
): Generator<ModelRequest> {
  const { instructions = INSTRUCTIONS } = config.compaction?.summary ?? {};
  const { messages, answeredCount, compactedCount } = state.prompt;
  if (isCached && !cut.overflow) {
    // This is the last request again, which the provider has cached, and one message more.
    const sent = messages.slice(0, Math.max(cut.keepFrom, answeredCount - 1));
    yield {
      system: (setup ?? config).system,
      messages: [...sent, userMessage(`${instructions}\n\n${ONLY_TEXT}`)],
      tools: setup?.tools ?? config.toolSpecs,
      toolChoice: 'none',
      forSummary: true,
      ...(compactedCount > 0 && { compactedCount }),
    };
  }
  let last = '';
  for (const maxChars of QUOTED_CHARS) {
    const quotes = messages.slice(0, cut.keepFrom).map((message) => quote(message, maxChars));
    const transcript = quotes.join('\n\n');
    if (transcript !== last)
      yield { system: instructions, messages: [userMessage(transcript)], tools: [], toolChoice: 'none' };
    last = transcript;
  }
}
