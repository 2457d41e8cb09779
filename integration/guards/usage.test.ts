// The manual quotes these programs. The suite also compiles them, against each framework's own types.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { tempDir } from '../../test/support/temp-dir.js';

test.each([
  ['ai-sdk', 3],
  ['openai-agents', 3],
  ['langchain', 1],
  ['pi', 1],
])('the program for %s stops its runs', async (name, runs) => {
  const env = { HOME: tempDir(), OPENAI_AGENTS_DISABLE_TRACING: '1' };
  const output = await promisify(execFile)(process.execPath, [join(import.meta.dirname, `usage/${name}.ts`)], { env });
  expect(output).toEqual({ stdout: 'stuck\n'.repeat(runs), stderr: '' });
});
