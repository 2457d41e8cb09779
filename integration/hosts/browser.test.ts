import { join } from 'node:path';
import { build } from 'esbuild';
import { expect, onTestFinished, test } from 'vitest';
import { launchChromium } from './support/browser.js';
import { serve } from './support/serve.js';

const root = join(import.meta.dirname, '../..');

test('the built core runs an agent in Chromium, under a policy that forbids eval', async () => {
  // Bundling for a browser fails on any import of a Node module.
  const { outputFiles, warnings } = await build({
    entryPoints: [join(root, 'integration/package/consumer/agent.js')],
    alias: { loopwright: join(root, 'dist/index.js'), 'loopwright/testing': join(root, 'dist/testing/index.js') },
    bundle: true,
    platform: 'browser',
    format: 'esm',
    write: false,
  });
  expect(warnings).toEqual([]);
  const url = await serve((request, response) => {
    response.setHeader('content-security-policy', "default-src 'self'");
    if (request.url !== '/agent.js') return response.writeHead(200, { 'content-type': 'text/html' }).end();
    response.writeHead(200, { 'content-type': 'text/javascript' }).end(outputFiles[0].text);
  });
  const browser = await launchChromium();
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  await page.goto(url);
  expect(await page.evaluate("import('/agent.js').then(({ story }) => story)")).toContain('It is 5');
});
