import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { counted } from '../../format.js';
import type { Sent, SessionView } from '../protocol.js';
import { Alert, Empty, Pager, SearchBox, whole } from './parts.js';
import type { usePoll } from './requests.js';
import { Steps } from './steps.js';

/** Which steps are shown. With no `place`, the timeline follows the latest. */
export type View = Omit<Sent<'timeline'>, 'sessionId'>;

const AT_END_PX = 40;

interface PaneProps {
  readonly sessionId: string;
  readonly session: SessionView | undefined;
  readonly timeline: ReturnType<typeof usePoll<'timeline'>>;
  readonly view: View;
  onView(view: View): void;
}

export function TimelinePane({ sessionId, session, timeline, view, onView }: PaneProps): VNode {
  const { data, problem, request: shown } = timeline;
  const scroller = useRef<HTMLDivElement>(null);
  /** Where to scroll once the page that was asked for has come. */
  const edge = useRef<number | undefined>(undefined);
  const isFollowing = view.place === undefined;
  const isFiltered = Boolean(shown?.search || shown?.onlyMarked);

  useLayoutEffect(() => {
    if (isFollowing) scroller.current?.scrollTo(0, scroller.current.scrollHeight);
  }, [data, isFollowing]);
  useLayoutEffect(() => {
    if (edge.current !== undefined) scroller.current?.scrollTo(0, edge.current * scroller.current.scrollHeight);
    edge.current = undefined;
    const picked = scroller.current?.querySelector<HTMLElement>('.picked');
    picked?.scrollIntoView({ block: 'center' });
    picked?.focus();
  }, [shown?.place]);

  /** Keeps the steps that are shown from moving on while somebody reads them. */
  function hold(): void {
    if (isFollowing && data) onView({ ...view, place: data.isTail ? Number.MAX_SAFE_INTEGER : data.start });
  }
  function onScroll(): void {
    const { scrollHeight = 0, scrollTop = 0, clientHeight = 0 } = scroller.current ?? {};
    if (scrollHeight - scrollTop - clientHeight > AT_END_PX) hold();
  }
  function move(place: number): void {
    edge.current = place < (data?.start ?? 0) && place > 0 ? 1 : 0;
    onView({ ...view, place });
  }
  return (
    <section class="card timeline" aria-label="Timeline">
      <div class="toolbar">
        <SearchBox
          label="Search this session"
          value={view.search ?? ''}
          onSearch={(search) => onView({ onlyMarked: view.onlyMarked, search })}
        />
        <div class="chips">
          <button
            type="button"
            title="Crashes, retries, waits, nudges, compactions, posts and calls that did not succeed"
            aria-pressed={view.onlyMarked === true}
            onClick={() => onView({ search: view.search, onlyMarked: !view.onlyMarked })}
          >
            Only events
          </button>
          <button
            type="button"
            aria-pressed={isFollowing}
            onClick={() => (isFollowing ? hold() : onView({ ...view, place: undefined }))}
          >
            Follow latest
          </button>
        </div>
      </div>
      <Alert text={data?.failure && `The rest of this journal cannot be read. ${data.failure}`} />
      <div class="scroller" ref={scroller} onScroll={onScroll}>
        {data && data.steps.length > 0 ? (
          <Steps
            sessionId={sessionId}
            steps={data.steps}
            session={session}
            pickedId={shown?.place}
            words={shown?.search}
            onOpen={hold}
            onLocate={isFiltered ? (place) => onView({ place }) : undefined}
          />
        ) : !data || data.isPartial ? (
          <Empty title={problem?.message ?? 'Reading the journal…'} />
        ) : isFiltered ? (
          <Empty title="No step fits">Try fewer words. A subagent's steps are searched on its own page.</Empty>
        ) : (
          <Empty title="No steps">
            {data.failure
              ? 'Restore the journal from a backup, or remove the session.'
              : 'This store has no journal of this session.'}
          </Empty>
        )}
      </div>
      {data?.isPartial ? (
        <p class="pager working">Still reading: {whole(data.entriesRead)} entries so far</p>
      ) : data && isFiltered && data.start === 0 && data.total <= data.size ? (
        <p class="pager" role="status">
          {counted(data.total, 'step')} found
        </p>
      ) : (
        data && <Pager stretch={data} labels={['Earlier', 'Later']} onMove={move} />
      )}
    </section>
  );
}
