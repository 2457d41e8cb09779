import { recordingPosts } from './posts.js';

/** SQL for a journal's length, which is null if there is none. `key` is an SQL expression. */
export function lengthOf(key: string): string {
  return `(select position + count from loopwright_journal where key = ${key} order by position desc limit 1)`;
}

// The primary key picks one winner among racing appends. The lock on the journal's first row keeps a concurrent
// delete from leaving the new row behind. The order keeps overlapping batches from deadlocking.
const INSERT = `
  insert into loopwright_journal (key, position, count, id, epoch, entries)
  select key, position, count, id, case when position = 0 then epoch end, entries
  from unnest($1, $2, $3, $4, $5, string_to_array($6, chr(10)))
    as added (key, position, count, id, epoch, entries)
  where position = 0 or (
    position = ${lengthOf('added.key')}
    and epoch = (select epoch from loopwright_journal where key = added.key and position = 0 for key share)
  )
  order by key
  on conflict do nothing
  returning key`;

// Planning the insert costs more than running it. A function keeps its plan, as a prepared statement would, and also
// works through a connection pooler. That plan must not be one that suited the table while it was small.
const APPEND_FUNCTION = `
  create or replace function loopwright_append(uuid[], integer[], integer[], text[], text[], text) returns setof uuid
  language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off
  as $$ begin return query ${INSERT}; end $$`;

export const APPEND = 'select loopwright_append($1, $2, $3, $4, $5, $6) as key';
export const APPEND_WITH_POSTS = recordingPosts(APPEND);

/** How much of an id is indexed. A whole one may be too long for that. */
export const ID_START_CHARS = 200;
const ID_START = `left(id, ${ID_START_CHARS}) collate "C"`;

// A row is one append, so it lands whole or not at all. Values are JSON in `text`: `jsonb` would refuse NUL and lone
// surrogates, and reorder keys.
export const DEFINITION = `
  create table if not exists loopwright_journal (
    key uuid not null,
    position integer not null,
    count integer not null,
    id text,
    epoch text,
    entries text not null,
    primary key (key, position)
  );
  create index if not exists loopwright_journal_first on loopwright_journal (key) where position = 0;
  create index if not exists loopwright_journal_id on loopwright_journal (${ID_START}) where position = 0;
  ${APPEND_FUNCTION}`;

/** The rows of several `Page`s. Each row is found from the one before, so the server reads no further than it sends. */
function pagesOf(size: string): string {
  return `
    select position, entries, size, read
    from unnest($1::uuid[], $2::bigint[], $3::float8[]) with ordinality as wanted (key, start, max_size, read), lateral (
      with recursive page (position, entries, size, before) as (
        (select position, entries, 0, 0::float8 from loopwright_journal
          where key = wanted.key and position <= start order by position desc limit 1)
        union all
        select next.position, next.entries, ${size}, page.before + page.size from page, lateral (
          select position, entries from loopwright_journal
          where key = wanted.key and position > page.position order by position limit 1) as next
        where page.before + page.size < max_size
      ) select * from page
    ) as page order by read, position`;
}

export const LOAD = pagesOf('length(next.entries)');
/** For a database that is not UTF-8, where one character may be stored as an escape or as several bytes. */
export const LOAD_ESCAPED = pagesOf(
  String.raw`length(regexp_replace(next.entries, E'\\\\u[0-9a-f]{4}|[^ -~]{1,4}', '.', 'g'))`,
);

const PAGE = 1000;
const NEXT_PAGE = `($1::uuid is null or key > $1) order by key limit ${PAGE}`;
export const LIST = `
  select key, id from loopwright_journal where position = 0 and ($2::text is null or ${ID_START} like $2) and ${NEXT_PAGE}`;
export const POSTED = `
  select key, id, length, xid::text from loopwright_posts where ($2::uuid is null or key = $2) and ${NEXT_PAGE}`;

/**
 * One transaction, which takes no parameters; the key is a hash. The first statement waits for the appends under way
 * and shuts out later ones, so the rest see every row. If there was no journal, the rest must not run: they could cut
 * one that has just begun. Only a database from format 1 has `loopwright_deleted`, for the requests that it has queued.
 */
export function deletion(key: string, alsoDelete: string = ''): string {
  return `
    do $$ declare is_format_1 boolean; begin
      delete from loopwright_journal where key = '${key}' and position = 0
        returning entries like '[{"v":1,%' into is_format_1;
      if not found then return; end if;
      delete from loopwright_journal where key = '${key}';
      ${alsoDelete}
      if not is_format_1 or to_regclass('loopwright_deleted') is null then return; end if;
      insert into loopwright_deleted values ('${key}', now()) on conflict (key) do update set at = now();
    end $$`;
}

/** A row about one journal. Its `id` is JSON text. */
export interface Keyed {
  readonly key: string;
  readonly id: string;
}

/** Every row of a query that ends in `NEXT_PAGE`. */
export async function* pages<Row extends Keyed>(
  page: (after: string | undefined) => Promise<Row[]>,
): AsyncIterable<Row> {
  let after: string | undefined;
  do {
    const rows = await page(after);
    yield* rows;
    after = rows[PAGE - 1]?.key;
  } while (after);
}
