// Usage: node killed-shop.mjs STORE SESSION MESSAGE. It runs the message, and is killed in the tool `charge`.
import { createRequire } from 'node:module';
import * as library from '../../dist/index.js';
import { FileCheckpointStore, SqliteCheckpointStore } from '../../dist/node/index.js';
import { PostgresCheckpointStore } from '../../dist/postgres/index.js';
import { createShop } from './shop.mjs';

const [place, sessionId, message] = process.argv.slice(2);
const require = createRequire(`${process.cwd()}/`);

function open() {
  if (place.startsWith('postgres'))
    return new PostgresCheckpointStore(new (require('pg').Pool)({ connectionString: place }));
  if (place.endsWith('.db')) return new SqliteCheckpointStore(new (require('node:sqlite').DatabaseSync)(place));
  return new FileCheckpointStore(place);
}

const onEffect = (name) => (name === 'charge' ? process.kill(process.pid, 'SIGKILL') : undefined);
await createShop(library, open(), { onEffect }).run(message, { sessionId });
