import type { StopFlag } from '../../index.js';
import { asciiJson } from '../../stores/postgres/encoding.js';
import { keyOf } from '../../stores/postgres/key.js';
import { type PostgresPool, poolOption } from '../../stores/postgres/pool.js';
import { Table } from '../../stores/postgres/table.js';
import { checkOptions, identifier } from '../../support/options.js';

const DEFINITION = 'create table if not exists loopwright_stop_flags (key uuid primary key, agent_id text not null)';

/**
 * A trigger's stop flag, kept in Postgres. Any process can `set` it to stop an agent's rounds, and `clear` it to let
 * them go on.
 */
export class PostgresStopFlag implements StopFlag {
  readonly #table: Table;

  constructor(pool: PostgresPool) {
    checkOptions('PostgresStopFlag: pool', poolOption, pool);
    this.#table = new Table(pool, 'loopwright_stop_flags', DEFINITION);
  }

  async isSet(agentId: string): Promise<boolean> {
    return (await this.#table.query('select from loopwright_stop_flags where key = $1', [flagKey(agentId)])).length > 0;
  }

  /** Stops the agent's rounds, in every process that uses this database. */
  async set(agentId: string): Promise<void> {
    const insert = 'insert into loopwright_stop_flags values ($1, $2) on conflict do nothing';
    await this.#table.query(insert, [flagKey(agentId), asciiJson(JSON.stringify(agentId))]);
  }

  /** Lets the agent's rounds go on. */
  async clear(agentId: string): Promise<void> {
    await this.#table.query('delete from loopwright_stop_flags where key = $1', [flagKey(agentId)]);
  }
}

function flagKey(agentId: string): string {
  return keyOf(checkOptions('PostgresStopFlag: agentId', identifier, agentId));
}
