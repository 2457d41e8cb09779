import type { ChangeSource } from '../watchers.js';
import type { OptionalTable } from './optional-table.js';

/** A journal that has been posted to. */
export interface Posted {
  readonly id: string;
  /** The journal's length just after its latest post. */
  readonly length: number;
  /** Changes with every post, even if the journal is deleted and grows to the same length again. */
  readonly xid: string;
}

// `xid` is the transaction that last wrote the row. The `txid` functions, unlike their successors, are in Postgres 12.
export const POSTS_DEFINITION = `
  create table if not exists loopwright_posts (
    key uuid primary key,
    id text not null,
    length integer not null,
    xid bigint not null,
    at timestamptz not null
  );
  create index if not exists loopwright_posts_xid on loopwright_posts (xid);
  create index if not exists loopwright_posts_at on loopwright_posts (at)`;

/** Wraps a statement that gives the `key` of each append that won. Its own parameters are `$1` to `$6`. */
export function recordingPosts(append: string): string {
  return `
    with written as (${append}), posted as (
      insert into loopwright_posts (key, id, length, xid, at)
      select key, id, length, txid_current(), now()
      from unnest($7::uuid[], $8::text[], $9::integer[]) as post (key, id, length) join written using (key)
      order by key
      on conflict (key) do update set length = excluded.length, xid = excluded.xid, at = excluded.at
    ) select key from written`;
}

export const EXPIRE_POSTS = `
  delete from loopwright_posts where key in (
    select key from loopwright_posts where at < now() - interval '30 days' for update skip locked)`;

const poll = (condition: string): string =>
  `select txid_current_snapshot()::text as snapshot, array(select id from loopwright_posts where ${condition}) as ids`;

const RECENT = poll(`at > now() - $1::float8 * interval '1 millisecond'`);
// Just the transactions that the last poll could not see: those that were under way, and those that had not begun. A
// time or a serial number would miss one that commits late. The upper bound is for rows restored from another server.
const SINCE_SNAPSHOT = poll(`
  xid = any(array(select txid_snapshot_xip($1::txid_snapshot)))
  or xid between txid_snapshot_xmax($1::txid_snapshot) and txid_snapshot_xmax(txid_current_snapshot())`);

/** How far the first poll looks back beyond the start of the watch, for an append that was under way by then. */
const LOOK_BACK_MS = 10_000;

/** The journals that have been posted to. */
export class NewPosts implements ChangeSource {
  readonly #table: OptionalTable;
  readonly #openedAt = performance.now();
  #snapshot: string | undefined;

  constructor(table: OptionalTable) {
    this.#table = table;
  }

  async changes(): Promise<string[]> {
    const [query, since] = this.#snapshot
      ? [SINCE_SNAPSHOT, this.#snapshot]
      : [RECENT, performance.now() - this.#openedAt + LOOK_BACK_MS];
    const [row] = await this.#table.query<{ snapshot: string; ids: string[] }>(query, [since]);
    this.#snapshot = row?.snapshot;
    return row?.ids.map((id) => JSON.parse(id)) ?? [];
  }
}
