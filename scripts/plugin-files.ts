import { readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import pkg from '../package.json' with { type: 'json' };
import { manifest, PLUGIN } from '../src/adapters/openclaw/manifest.js';

/** Writes what makes the bundle in `dir` an OpenClaw plugin: its two manifests, and the licences of what it holds. */
export async function writePluginFiles(dir: string): Promise<void> {
  const { version, license } = pkg;
  const openclaw = { extensions: ['./index.js'] };
  const own = { name: PLUGIN.id, version, description: PLUGIN.description, license, type: 'module', openclaw };
  await writeFile(join(dir, 'package.json'), `${JSON.stringify(own, null, 2)}\n`);
  await writeFile(join(dir, 'openclaw.plugin.json'), `${JSON.stringify(manifest(version), null, 2)}\n`);

  const metafile = join(dir, 'metafile-esm.json');
  const { outputs } = JSON.parse(await readFile(metafile, 'utf8'));
  await rm(metafile);
  const bundled = Object.keys(outputs[`${dir}/index.js`].inputs).join('\n');
  const paths = bundled.matchAll(/^(.*node_modules\/(?:@[^/]+\/)?[^/]+)/gm);
  const notices = [await readFile('LICENSE', 'utf8')];
  for (const folder of new Set([...paths].map(([, path = '']) => path))) {
    const file = (await readdir(folder)).find((name) => /^licen[cs]e/i.test(name)) ?? 'LICENSE';
    notices.push(`Bundled: ${folder.split('node_modules/').at(-1)}\n\n${await readFile(join(folder, file), 'utf8')}`);
  }
  await writeFile(join(dir, 'LICENSE'), notices.join('\n\n'));
}
