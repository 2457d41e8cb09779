// What the page and its server say to each other. Each request is a POST of JSON to `/api/<name>`.
import * as z from 'zod/mini';
import type { Usage } from '../../index.js';
import type { Json } from '../../support/json.js';
import type { Need, Row } from '../overview.js';
import type { Item } from '../timeline.js';

const id = z.string().check(z.minLength(1));
const count = z.int().check(z.minimum(0));
const search = z._default(z.string().check(z.maxLength(500)), '');
const session = z.object({ sessionId: id });
const call = z.extend(session, { callId: id });

/** `sessions` checks a decision and a result itself. */
export const REQUESTS = {
  list: z.object({
    search,
    state: z.optional(z.string()),
    start: z._default(count, 0),
    needsOfEachKind: z._default(count.check(z.maximum(200)), 10),
  }),
  session,
  timeline: z.extend(session, {
    search,
    onlyMarked: z._default(z.boolean(), false),
    /**
     * Where the steps begin: at this index, or a little before the step of this id. Without one, or past the end, they
     * are the latest.
     */
    place: z.optional(z.union([count, id])),
  }),
  step: z.extend(session, { id }),
  image: z.extend(session, { position: count, index: count }),
  decide: z.extend(call, { decision: z.unknown() }),
  resolve: z.extend(call, { result: z.unknown() }),
  send: z.extend(session, { text: z.string(), messageId: id }),
  stop: session,
};

export type Route = keyof typeof REQUESTS;
export type Sent<Name extends Route> = z.input<(typeof REQUESTS)[Name]>;
export type Received<Name extends Route> = z.output<(typeof REQUESTS)[Name]>;

export interface Replies {
  readonly list: ListView;
  readonly session: SessionView;
  readonly timeline: TimelineView;
  readonly step: readonly Section[];
  readonly image: Blob;
  readonly decide: null;
  readonly resolve: null;
  readonly send: null;
  readonly stop: boolean;
}

/** The body of every refusal. */
export interface Problem {
  readonly code: string;
  readonly message: string;
}

/** A stretch of a long list. */
export interface Stretch {
  readonly start: number;
  /** How long a full stretch is. */
  readonly size: number;
  readonly total: number;
  /** The server is still reading, and this is what it knows so far. */
  readonly isPartial: boolean;
  /** Why it could not read on. */
  readonly failure: string | undefined;
}

export type SessionNeed = Need & Pick<Row, 'sessionId' | 'agent' | 'updatedAt' | 'resumeAt'>;

export type Summary = Omit<Row, 'needs' | 'sleeps' | 'queued' | 'status'> & {
  readonly needCount: number;
  /** How many calls hold the run up, as an unknown one does not, and how many of those only sleep. */
  readonly pendingCount: number;
  readonly sleepCount: number;
};

export interface ListView extends Stretch {
  readonly store: string;
  readonly rows: readonly Summary[];
  /** These three cover the whole store, whatever the search. */
  readonly states: readonly (readonly [state: Row['state'], sessions: number])[];
  readonly usage: NonNullable<Row['usage']>;
  readonly needCount: number;
  /** The first of each kind. One leaves only when it no longer waits. */
  readonly needs: readonly SessionNeed[];
}

export interface SessionView extends Summary, Pick<Row, 'queued'> {
  /** With its sleeps. */
  readonly needs: readonly SessionNeed[];
  /** The outermost session, if this is a subagent's. */
  readonly parentId: string | undefined;
  /** What a stop would end. */
  readonly stoppable: 'run' | 'rounds' | undefined;
}

export type Step = Item & {
  /** The words around what a search found in it. */
  readonly found?: string | undefined;
};

/** One reply of the model, or several in a long session. */
export interface Point {
  /** The step with the largest prompt. */
  readonly id: string;
  readonly at: number | undefined;
  readonly promptTokens: number | undefined;
  /** The session's sums so far. */
  usage: Pick<Usage, 'costUsd' | 'unpricedReplies' | 'totalTokens'>;
}

export interface TimelineView extends Stretch {
  /** Each is preceded by its run, which `total` may not count. */
  readonly steps: readonly Step[];
  /** The steps are the journal's last, read ahead of the rest, so their indexes are not known yet. */
  readonly isTail: boolean;
  readonly points: readonly Point[];
  readonly entriesRead: number;
}

export interface StoredFile {
  readonly mediaType: string;
  readonly bytes: number;
  /** How to ask for it, if it is an image that is safe to show. */
  readonly image: Sent<'image'> | undefined;
}

/** A part of an opened step. */
export interface Section {
  readonly title: string;
  readonly value: Json | undefined;
  readonly files: readonly StoredFile[];
}
