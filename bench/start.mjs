// `npm run bench`: installs the peers and the packed package, then runs main.ts, which takes the arguments.
// Plain JavaScript, so that an older Node can say what is wrong.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

if (Number.parseInt(process.versions.node, 10) < 24) {
  console.error(
    `The benchmark needs Node 24 or later, for the peers and to run TypeScript. This is Node ${process.versions.node}.`,
  );
  process.exit(1);
}

process.chdir(fileURLToPath(new URL('.', import.meta.url)));
const args = process.argv.slice(2);
const smoke = args.includes('--smoke');

function finishWith(script) {
  process.exit(spawnSync(process.execPath, [script, ...args], { stdio: 'inherit' }).status ?? 1);
}

if (args.includes('--publish')) finishWith('publish.ts');
if (args.includes('--help')) finishWith('main.ts');

function npm(cwd, ...command) {
  console.error(`npm ${command.join(' ')}`);
  const { status, error, stdout, stderr } = spawnSync('npm', command, { cwd, encoding: 'utf8' });
  if (status !== 0) throw error ?? new Error(stdout + stderr);
}

function installLocked(dir) {
  const stamp = `${dir}/node_modules/.installed`;
  if (existsSync(stamp) && statSync(stamp).mtimeMs > statSync(`${dir}/package-lock.json`).mtimeMs) return;
  npm(dir, 'ci', '--ignore-scripts');
  writeFileSync(stamp, '');
}

installLocked('.');
installLocked('adapters/pi-durable');

// The tarball, rather than a link, so that loopwright shares this folder's zod as it would share a user's.
if (!existsSync('../node_modules')) npm('..', 'ci', '--ignore-scripts');
for (const stale of ['.pack', 'node_modules/loopwright']) rmSync(stale, { recursive: true, force: true });
mkdirSync('.pack');
npm('..', 'pack', '--pack-destination', 'bench/.pack', `--ignore-scripts=${smoke && existsSync('../dist/index.d.ts')}`);
npm(
  '.',
  'install',
  '--no-save',
  '--ignore-scripts',
  '--no-audit',
  '--prefer-offline',
  `.pack/${readdirSync('.pack')[0]}`,
);

// LangGraph's SQLite driver is a native addon. It must be built for this Node, whichever one npm is set up for.
if (!smoke && !existsSync('node_modules/better-sqlite3/build/Release/better_sqlite3.node')) {
  const prefix = join(process.execPath, '../..');
  if (existsSync(join(prefix, 'include/node'))) process.env.npm_config_nodedir = prefix;
  npm('.', 'rebuild', 'better-sqlite3');
}

finishWith('main.ts');
