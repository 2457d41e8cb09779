import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { formatCost } from '../../cost.js';
import { counted } from '../../format.js';
import type { ListView, Sent, Summary } from '../protocol.js';
import { sessionHref } from './address.js';
import { Button } from './answer-forms.js';
import { Needs } from './needs.js';
import {
  Ago,
  Alert,
  compact,
  Empty,
  Header,
  Pager,
  SearchBox,
  State,
  Unavailable,
  useTitle,
  whole,
  whyOf,
} from './parts.js';
import { usePoll } from './requests.js';
import { Text } from './text.js';

const MORE_NEEDS = 10;
const MAX_NEEDS = 200;

/** Kept while a session is open, so that going back finds the list as it was. */
let lastRequest: Sent<'list'> = {};

export function ListPage(): VNode {
  const [request, setRequest] = useState(lastRequest);
  const { data: list, problem } = usePoll('list', request);
  useEffect(() => {
    lastRequest = request;
  }, [request]);
  useTitle('Sessions', list?.needCount ?? 0);
  if (!list) {
    return (
      <>
        <Header />
        <Unavailable problem={problem} />
      </>
    );
  }

  const change = (changed: Sent<'list'>): void => setRequest((last) => ({ ...last, start: 0, ...changed }));
  const { needsOfEachKind = MORE_NEEDS, search = '' } = request;
  const sessionCount = list.states.reduce((sum, [, count]) => sum + count, 0);
  const unseen = list.needCount - list.needs.length;
  const chip = (state: string | undefined, count: number): VNode => (
    <button type="button" key={state} aria-pressed={request.state === state} onClick={() => change({ state })}>
      {state ? <State name={state} /> : 'All'} <b>{whole(count)}</b>
    </button>
  );
  return (
    <>
      <Header>
        <span class="where">
          <Text>{list.store}</Text>
        </span>
      </Header>
      <Alert
        text={problem?.message ?? (list.failure && `The store could not be read. Trying again. ${list.failure}`)}
      />
      <main class="columns">
        <Needs needs={list.needs} count={list.needCount} linksToSessions>
          {unseen > 0 && (
            <Button
              label={`Show more of the other ${whole(unseen)}`}
              isOff={needsOfEachKind >= MAX_NEEDS}
              onClick={() => setRequest({ ...request, needsOfEachKind: needsOfEachKind + MORE_NEEDS })}
            />
          )}
        </Needs>
        <section class="sessions" aria-labelledby="sessions">
          <div class="heading">
            <h1 id="sessions">Sessions</h1>
            {sessionCount > 0 && <Totals list={list} sessionCount={sessionCount} />}
          </div>
          <div class="card">
            {sessionCount > 0 && (
              <div class="toolbar">
                <div class="chips">
                  {chip(undefined, sessionCount)}
                  {list.states.map(([state, count]) => (count > 0 || state === request.state) && chip(state, count))}
                </div>
                <SearchBox label="Find a session" value={search} onSearch={(words) => change({ search: words })} />
              </div>
            )}
            {list.rows.length > 0 ? <Table rows={list.rows} /> : <NoRows list={list} sessionCount={sessionCount} />}
            <Pager stretch={list} labels={['Previous', 'Next']} onMove={(start) => change({ start })} />
          </div>
        </section>
      </main>
    </>
  );
}

interface CountedProps {
  readonly list: ListView;
  readonly sessionCount: number;
}

function Totals({ list: { isPartial, failure, needCount, usage }, sessionCount }: CountedProps): VNode {
  if (isPartial) return <p class="working">Still reading: {counted(sessionCount, 'session')} so far</p>;
  return (
    <p>
      {needCount === 0 && !failure && <span class="clear">Nothing needs you</span>}
      <span>
        <b>{formatCost(usage)}</b> in all
      </span>
      <span>{compact(usage.totalTokens)} tokens</span>
    </p>
  );
}

function NoRows({ list: { isPartial, failure }, sessionCount }: CountedProps): VNode {
  if (isPartial) return <Empty title="Reading the store…">Sessions show here as they are found.</Empty>;
  if (sessionCount > 0) {
    return (
      <Empty title="No session fits">
        The search looks at ids, agents, reasons and waiting tools. Try fewer words, or All.
      </Empty>
    );
  }
  if (failure) return <Empty title="The store cannot be read">Check that it is there, and that you may read it.</Empty>;
  return (
    <Empty title="No sessions yet">
      Run an agent on this store, and it shows here. To see another store, run{' '}
      <code>loopwright ui --store PATH_OR_URL</code>
    </Empty>
  );
}

function Table({ rows }: { readonly rows: readonly Summary[] }): VNode {
  return (
    <table>
      <thead>
        <tr>
          <th>Session</th>
          <th>State</th>
          <th>Why</th>
          <th>Cost</th>
          <th>Updated</th>
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={row.sessionId}>
            <td>
              <a data-row href={sessionHref(row.sessionId)} title={whyOf(row)}>
                <Text>{row.sessionId}</Text>
              </a>{' '}
              {row.agent && (
                <small>
                  <Text>{row.agent}</Text>
                </small>
              )}
            </td>
            <td>
              <State name={row.state} />
            </td>
            <td>
              {row.needCount > 0 && <span class="count due">{row.needCount} for you</span>}{' '}
              <Text>{whyOf(row).slice(0, 300)}</Text>
            </td>
            <td>{row.usage && formatCost(row.usage)}</td>
            <td>
              <Ago time={row.updatedAt} />
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
