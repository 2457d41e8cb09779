import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Usage } from '../../../index.js';
import { formatCost } from '../../cost.js';
import { counted, formatDuration, formatTime } from '../../format.js';
import type { CallItem, Mark } from '../../timeline.js';
import type { SessionView, Step } from '../protocol.js';
import { sessionHref } from './address.js';
import { Button } from './answer-forms.js';
import { Alert, compact, State } from './parts.js';
import { usePoll } from './requests.js';
import { StepDetail } from './step-detail.js';
import { Text } from './text.js';

/** A mark's sign, so that colour is not all that tells them apart. */
const SIGNS: Readonly<Record<Mark, string>> = {
  crash: '✕',
  resume: '▸',
  retry: '↻',
  wait: '‖',
  nudge: '!',
  note: 'i',
  compaction: '≡',
  steer: '›',
  handoff: '→',
  hook: '*',
  usage: '$',
  post: '›',
  end: '■',
};

const CHILD_STEPS = 50;

interface StepsProps {
  readonly sessionId: string;
  readonly steps: readonly Step[];
  /** The page's session, once it is known. These steps may be a subagent's of it. */
  readonly session: SessionView | undefined;
  readonly pickedId?: string | number | undefined;
  /** What was searched for. */
  readonly words?: string | undefined;
  readonly onOpen?: (() => void) | undefined;
  readonly onLocate?: ((stepId: string) => void) | undefined;
}

export function Steps({ steps, ...shared }: StepsProps): VNode {
  return (
    <ol class="steps">
      {steps.map((step) => (
        <StepRow key={step.id} step={step} {...shared} />
      ))}
    </ol>
  );
}

function StepRow({ step, ...shared }: Omit<StepsProps, 'steps'> & { readonly step: Step }): VNode {
  const { sessionId, session, pickedId, words, onOpen, onLocate } = shared;
  const [isOpen, setOpen] = useState(false);
  const { title, text, figures } = describe(step, session);
  const time = step.at === undefined || step.kind === 'call' || step.kind === 'child' ? '' : formatTime(step.at);
  function toggle(): void {
    if (!isOpen) onOpen?.();
    setOpen(!isOpen);
  }
  return (
    <li>
      <button
        type="button"
        class={`step ${step.kind} ${step.kind === 'mark' ? step.mark : ''} ${step.id === pickedId ? 'picked' : ''}`}
        data-row
        aria-expanded={isOpen}
        onClick={toggle}
      >
        <time title={time}>{time.slice(11)}</time>
        <span class="what">
          <span class="title">{title}</span>{' '}
          <span class="text">{step.found && words ? <Found text={step.found} words={words} /> : text}</span>
        </span>
        <span class="figures">{figures.map((figure) => figure && <span>{figure}</span>)}</span>
      </button>
      {isOpen && (
        <div class="opened">
          {step.kind === 'child' ? (
            <ChildSteps sessionId={step.sessionId} session={session} />
          ) : (
            <StepDetail sessionId={sessionId} step={step} />
          )}
          {onLocate && <Button label="Show among all steps" onClick={() => onLocate(step.id)} />}
        </div>
      )}
    </li>
  );
}

interface Description {
  readonly title: ComponentChildren;
  readonly text: ComponentChildren;
  readonly figures: readonly ComponentChildren[];
}

function describe(step: Step, session: SessionView | undefined): Description {
  const text = <Text>{step.text.replaceAll('\r', '')}</Text>;
  const files = 'files' in step && step.files > 0 && counted(step.files, 'file');
  const duration = 'durationMs' in step && step.durationMs ? formatDuration(step.durationMs) : '';
  const cost = (usage: Usage | undefined): string => (usage?.costUsd ? formatCost(usage) : '');
  switch (step.kind) {
    case 'run': {
      const title = step.round === undefined ? `Run ${step.number ?? ''}` : `Round ${step.round}`;
      const day = step.at !== undefined && formatTime(step.at).slice(0, 10);
      const isToday = day === formatTime(Date.now()).slice(0, 10);
      const figures = [!isToday && day, files, counted(step.iterations, 'iteration'), duration, cost(step.usage)];
      return { title, text, figures };
    }
    case 'iteration': {
      const prompt = step.promptTokens !== undefined && `${compact(step.promptTokens)} in`;
      return { title: `Iteration ${step.number || ''}`, text, figures: [files, prompt, duration, cost(step.usage)] };
    }
    case 'call': {
      const state = stateOf(step, session);
      const output = step.output !== undefined && <Text>{step.output.replaceAll('\r', '')}</Text>;
      return {
        title: <Text>{step.label}</Text>,
        text: [<span>{text}</span>, output && <span class="output">{output}</span>],
        figures: [files, duration, <State name={state} />],
      };
    }
    case 'child':
      return { title: 'Subagent', text, figures: [cost(step.usage)] };
    case 'mark':
      return {
        title: [<i aria-hidden="true">{SIGNS[step.mark]}</i>, <Text>{step.label}</Text>],
        text,
        figures: [cost(step.usage)],
      };
  }
}

/** With no live run, a call that has started is unknown only if the status says so. A subagent's, for one, goes on later. */
function stateOf({ state, callId }: CallItem, session: SessionView | undefined): CallItem['state'] {
  if (state !== 'running' || !session || session.state === 'running') return state;
  return session.needs.some((need) => need.kind === 'unknown' && need.callId === callId) ? 'unknown' : 'waiting';
}

function Found({ text, words }: { readonly text: string; readonly words: string }): VNode {
  const index = text.toLowerCase().indexOf(words.toLowerCase());
  if (index < 0) return <Text>{text}</Text>;
  return (
    <span>
      <Text>{text.slice(0, index)}</Text>
      <em>
        <Text>{text.slice(index, index + words.length)}</Text>
      </em>
      <Text>{text.slice(index + words.length)}</Text>
    </span>
  );
}

function ChildSteps({ sessionId, session }: Pick<StepsProps, 'sessionId' | 'session'>): VNode {
  const { data, problem } = usePoll('timeline', { sessionId });
  const isCut = (data?.total ?? 0) > CHILD_STEPS;
  return (
    <>
      <Alert text={problem?.message ?? data?.failure} />
      <Steps sessionId={sessionId} steps={data?.steps.slice(-CHILD_STEPS) ?? []} session={session} />
      <p class="hint">
        {isCut && `These are its last ${CHILD_STEPS} steps. `}
        <a href={sessionHref(sessionId)}>Open the subagent's own page</a>
      </p>
    </>
  );
}
