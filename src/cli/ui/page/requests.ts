import { useEffect, useRef, useState } from 'preact/hooks';
import type { Problem, Replies, Route, Sent } from '../protocol.js';
import { storedToken } from './address.js';

const POLL_MS = { reading: 200, shown: 1000, hidden: 15_000 };

const UNREACHABLE: Problem = {
  code: 'unreachable',
  message: 'The server does not answer. Run "loopwright ui" again, and open the address that it prints.',
};

/** What came of a request. A poll that fails keeps the last `data` beside its `problem`. */
export interface Answer<Data> {
  readonly data?: Data | undefined;
  readonly problem?: Problem | undefined;
}

export async function ask<Name extends Route>(route: Name, request: Sent<Name>): Promise<Answer<Replies[Name]>> {
  try {
    const headers = { authorization: `Bearer ${encodeURIComponent(storedToken())}` };
    const response = await fetch(`/api/${route}`, { method: 'POST', headers, body: JSON.stringify(request) });
    if (!response.ok) return { problem: await response.json() };
    return { data: await (route === 'image' ? response.blob() : response.json()) };
  } catch {
    return { problem: UNREACHABLE };
  }
}

/** Asks once, and again whenever the request or `version` changes. */
export function useAnswer<Name extends Route>(route: Name, request: Sent<Name>, version = ''): Answer<Replies[Name]> {
  const [answer, setAnswer] = useState<Answer<Replies[Name]>>({});
  useEffect(() => {
    let isCurrent = true;
    void ask(route, request).then((next) => isCurrent && setAnswer(next));
    return () => {
      isCurrent = false;
    };
  }, [route, JSON.stringify(request), version]);
  return answer;
}

/** Keeps asking. Until a changed request is answered, it gives the last answer and the request that this was for. */
export function usePoll<Name extends Route>(
  route: Name,
  request: Sent<Name>,
): Answer<Replies[Name]> & { readonly request?: Sent<Name> } {
  const [answer, setAnswer] = useState<ReturnType<typeof usePoll<Name>>>({});
  const shown = useRef('');
  useEffect(() => {
    let timer: number | undefined;
    let latest: object | undefined;
    async function poll(): Promise<void> {
      const mine = {};
      latest = mine;
      window.clearTimeout(timer);
      const next = { ...(await ask(route, request)), request };
      if (latest !== mine) return;
      const text = JSON.stringify(next);
      if (text !== shown.current) setAnswer((last) => (next.problem ? { ...last, problem: next.problem } : next));
      shown.current = text;
      const pace = document.hidden ? 'hidden' : Object(next.data).isPartial ? 'reading' : 'shown';
      timer = window.setTimeout(poll, POLL_MS[pace]);
    }
    void poll();
    document.addEventListener('visibilitychange', poll);
    return () => {
      latest = undefined;
      window.clearTimeout(timer);
      document.removeEventListener('visibilitychange', poll);
    };
  }, [route, JSON.stringify(request)]);
  return answer;
}
