// Builds the package, installs pg and pg-boss here and in the example, and runs the tests. Arguments go to vitest.
import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

if (Number.parseInt(process.versions.node, 10) < 24) {
  console.error(
    `The Postgres tests need Node 24 or later, for pg-boss and to run TypeScript. This is Node ${process.versions.node}.\n` +
      'Switch to Node 24, or run `bash .ci/suites/postgres.sh`, which installs it and Postgres.',
  );
  process.exit(1);
}

const root = fileURLToPath(new URL('../..', import.meta.url));

function run(command, ...args) {
  const { status, error } = spawnSync(command, args, { cwd: root, stdio: 'inherit' });
  if (error) throw error;
  if (status !== 0) process.exit(status ?? 1);
}

run('npm', 'run', 'build');
for (const folder of ['integration/postgres', 'examples/postgres'])
  run('npm', 'ci', '--ignore-scripts', '--prefix', folder);
// This shows that the real pg.Pool and PgBoss fit the package's own types for them.
run('npx', 'tsc', '-p', 'examples/postgres');
run('npx', 'vitest', 'run', '--root', 'integration/postgres', ...process.argv.slice(2));
