import { readFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import { SqliteCheckpointStore } from '../../dist/node/index.js';
import { releasedChecks } from '../../test/stores/released-checks.mjs';
import { drivers } from './stores.mjs';

const dump = readFileSync(new URL('../../test/fixtures/released/sqlite.sql', import.meta.url), 'utf8');

for (const [driver, connect] of Object.entries(drivers)) {
  describe(`from release 0.1.0, on ${driver}`, () => {
    for (const [name, check] of Object.entries(releasedChecks('sqlite'))) {
      test(name, { timeout: 60_000 }, () => {
        const db = connect(':memory:');
        db.exec(dump);
        return check(new SqliteCheckpointStore(db));
      });
    }
  });
}
