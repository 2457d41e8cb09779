// Replays a folder of recorded provider traffic under `aiSdkModel` and a real loop. See ../README.md.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { SPECS } from './clients.js';
import { type Exchange, readRecording } from './recording.js';
import { replay } from './replay.js';

const [folder, seedText = '1'] = process.argv.slice(2);
const seed = Number(seedText);
if (!folder || !Number.isInteger(seed)) {
  console.error('Usage: main.ts FOLDER [SEED]');
  process.exit(2);
}

function whyNot(exchanges: readonly Exchange[]): string | undefined {
  if (exchanges.some(({ request }) => request.conversation || request.previous_response_id)) {
    return 'it keeps the history on the server, and a loop keeps it in its journal';
  }
  return exchanges.some(({ api }) => !api) ? 'it calls an endpoint that is not a model' : undefined;
}

const counts = { recordings: 0, passed: 0, failed: 0 };
for (const name of readdirSync(folder).filter((name) => /\.json$/i.test(name))) {
  const exchanges = readRecording(join(folder, name));
  const reason = whyNot(exchanges);
  if (reason) {
    console.log(`n/a   ${name}: ${reason}`);
    continue;
  }
  counts.recordings++;
  const clients = Object.entries(SPECS);
  if (exchanges.some(({ api }) => api === 'chat')) {
    for (const [spec, all] of Object.entries(SPECS))
      clients.push([`${spec} compatible`, { ...all, chat: all.compatible }]);
  }
  const failedBefore = counts.failed;
  for (const [client, packages] of clients) {
    for (const restart of [false, true]) {
      try {
        await replay(exchanges, { packages, restart, seed: seed + counts.passed + counts.failed });
        counts.passed++;
      } catch (error) {
        counts.failed++;
        console.log(`FAIL  ${name} (${client}${restart ? ', with restarts' : ''})\n${error}`);
      }
    }
  }
  if (counts.failed === failedBefore) console.log(`ok    ${name}`);
}
console.log(`${counts.recordings} recordings, seed ${seed}: ${counts.passed} replays passed, ${counts.failed} failed`);
process.exitCode = counts.failed > 0 || counts.passed === 0 ? 1 : 0;
