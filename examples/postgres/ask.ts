// node ask.ts <session> <message> [--approve]
import { parseArgs, stripVTControlCharacters } from 'node:util';
import { PostgresClient } from 'loopwright/postgres';
import { PgBoss } from 'pg-boss';
import { pool } from './pool.ts';

const { positionals, values } = parseArgs({ allowPositionals: true, options: { approve: { type: 'boolean' } } });
const [sessionId, message] = positionals;
if (!sessionId || !message) throw new Error('Usage: node ask.ts <session> <message> [--approve]');
const decision = values.approve ?? false;

const client = new PostgresClient({ pool, PgBoss });
const run = await client.submit(message, { sessionId });
let result = await client.result(run);
while (result.status === 'paused' && result.reason === 'approval') {
  await client.approve(run, Object.fromEntries(result.pending.map(({ callId }) => [callId, decision])));
  result = await client.result(run);
}
console.log(`${result.reason}: ${stripVTControlCharacters(result.output)}`);

await client.close();
await pool.end();
