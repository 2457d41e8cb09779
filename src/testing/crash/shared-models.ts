import type { LoopConfig } from '../../loop/options.js';
import type { Model, ModelReply } from '../../model/model.js';
import type { SimulatedProcess } from './simulated-process.js';

type Models = Pick<LoopConfig, 'model' | 'compaction'>;

interface Answer {
  readonly reply: Promise<ModelReply>;
  /** The process that has been given it. */
  process: SimulatedProcess;
  settled: boolean;
}

/** The models of one run of a scenario. They outlive the crash, so that a script goes on where the journal left off. */
export class SharedModels {
  /** The first process's models, by the agent's path. */
  readonly #first = new Map<string, Models>();
  /** For each session, the answers given since its last write that landed. */
  readonly #unstored = new Map<string, Answer[]>();

  /** A write has landed, and holds what that process has been answered in the session. */
  stored(sessionId: string, writer: SimulatedProcess): void {
    const rest = this.#unstored.get(sessionId)?.filter(({ process, settled }) => process !== writer || !settled);
    this.#unstored.set(sessionId, rest ?? []);
  }

  /** The models that an agent is to use in a session. `path` names the subagent tools that lead to it. */
  modelsFor(process: SimulatedProcess, path: readonly string[], own: Models, sessionId: () => string): Models {
    const first = this.#first.get(JSON.stringify(path)) ?? own;
    this.#first.set(JSON.stringify(path), first);
    const { compaction } = own;
    const summariser = first.compaction?.summary?.model;
    const repeating = (model: Model): Model => this.repeating(process, model, sessionId);
    return {
      model: repeating(first.model),
      compaction:
        compaction && summariser
          ? { ...compaction, summary: { ...compaction.summary, model: repeating(summariser) } }
          : compaction,
    };
  }

  /** A model that gives a reply again if it was lost in the crash. */
  repeating(process: SimulatedProcess, model: Model, sessionId: () => string): Model {
    return (request, call) => {
      process.throwIfDead();
      const answers = this.#unstored.get(sessionId()) ?? [];
      const lost = answers.find((answer) => answer.process !== process);
      if (lost) return Object.assign(lost, { process }).reply;

      // A request that is under way at the crash goes on, for the next process to get its answer.
      const controller = new AbortController();
      call.signal.addEventListener('abort', () => process.alive && controller.abort(call.signal.reason));
      const reply = (async () => model(request, { ...call, signal: controller.signal }))();
      const answer: Answer = { reply, process, settled: false };
      const settle = (): void => void Object.assign(answer, { settled: true });
      reply.then(settle, settle);
      controller.signal.addEventListener('abort', settle);
      this.#unstored.set(sessionId(), [...answers, answer]);
      return reply;
    };
  }
}
