import type { StopFlag } from '../../index.js';
import { asciiJson } from '../../stores/postgres/encoding.js';
import { keyOf, type PostgresPool, poolOption, Table } from '../../stores/postgres/pool.js';
import { checkOptions, identifier } from '../../support/options.js';

const DEFINITION = 'create table if not exists loopwright_stop_flags (key uuid primary key, agent_id text not null)';

/** A trigger's stop flag in the table `loopwright_stop_flags`, which any process can set and clear. */
export class PostgresStopFlag implements StopFlag {
  readonly #table: Table;

  constructor(pool: PostgresPool) {
    checkOptions('PostgresStopFlag: pool', poolOption, pool);
    this.#table = new Table(pool, 'loopwright_stop_flags', DEFINITION);
  }

  async isSet(agentId: string): Promise<boolean> {
    return (await this.#table.query('select from loopwright_stop_flags where key = $1', [flagKey(agentId)])).length > 0;
  }

  async set(agentId: string): Promise<void> {
    const insert = 'insert into loopwright_stop_flags values ($1, $2) on conflict do nothing';
    await this.#table.query(insert, [flagKey(agentId), asciiJson(JSON.stringify(agentId))]);
  }

  async clear(agentId: string): Promise<void> {
    await this.#table.query('delete from loopwright_stop_flags where key = $1', [flagKey(agentId)]);
  }
}

function flagKey(agentId: string): string {
  return keyOf(checkOptions('PostgresStopFlag: agentId', identifier, agentId));
}
