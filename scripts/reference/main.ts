// `npm run docs`: writes the generated pages of docs/reference.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readApi } from './api.js';
import { readCommandHelp } from './command-help.js';
import { REFERENCE_DIR, referencePages } from './pages.js';

const pages = Object.entries(referencePages(readApi(), await readCommandHelp()));
for (const [name, text] of pages) writeFileSync(join(REFERENCE_DIR, name), text);
const bytes = pages.reduce((sum, [, text]) => sum + Buffer.byteLength(text), 0);
console.log(`Wrote ${pages.length} pages to ${REFERENCE_DIR}, ${Math.round(bytes / 1000)} KB in all.`);
