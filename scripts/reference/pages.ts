// Turns the public surface and the command's help into the Markdown pages of docs/reference.
import { anchorsOf } from './anchors.js';
import { type Item, isOptions, type Member, type Subpath } from './api.js';
import type { Help } from './command-help.js';

type Links = ReadonlyMap<Item, string>;

export const REFERENCE_DIR = 'docs/reference';

/** The first line of each generated page, which tells it from those that are written by hand. */
export const GENERATED = '<!-- Written by `npm run docs`. To change this page, change the source. -->';

/** Follows the language in the fence of a block that is not a program. */
export const SIGNATURE = 'signature';

/** Values come first, so that `tool` has the anchor `#tool` and the type `Tool` has `#tool-1`. */
const SECTIONS: Readonly<Record<Item['kind'], string>> = {
  value: 'Values',
  type: 'Types',
  unexported: 'Types that are not exported',
};

/** The text of each generated page, by its file name. */
export function referencePages(subpaths: readonly Subpath[], helps: readonly Help[]): Record<string, string> {
  const links = linksOf(subpaths);
  return {
    'README.md': indexPage(subpaths, links),
    'command.md': commandPage(helps),
    ...Object.fromEntries(subpaths.map((subpath) => [fileOf(subpath), subpathPage(subpath, links)])),
  };
}

function indexPage(subpaths: readonly Subpath[], links: Links): string {
  const rows = subpaths.map((subpath) => {
    const values = subpath.items.filter(({ kind }) => kind === 'value').map((item) => links.get(item));
    return `| [\`${subpath.specifier}\`](${fileOf(subpath)}) | ${values.join(', ')} |`;
  });
  return page(
    '# Reference',
    'Use these pages to look up an export, an option or a default. To learn the library, start with the [README](../../README.md).',
    [
      '- [The command](command.md) lists every command and its options.',
      '- [Stored formats](formats.md) describes what the stores write.',
      '- [Benchmarks](benchmarks.md) has each measured figure, with its method.',
    ].join('\n'),
    'Each import path has a page with its values and then its types. A type that several paths use is on the first of their pages. Signatures leave out `readonly` on properties.',
    ['| Import from | Values |', '| --- | --- |', ...rows].join('\n'),
  );
}

function commandPage(helps: readonly Help[]): string {
  const sections = helps.flatMap(({ command, text }) => [`## ${command}`, fence('text', text)]);
  return page('# The command', 'This is what `--help` prints for each command.', ...sections);
}

function subpathPage(subpath: Subpath, links: Links): string {
  const sections = sectionsOf(subpath).flatMap(([title, items]) => [
    `## ${title}`,
    ...items.flatMap((item) => itemBlocks(item, links)),
  ]);
  return page(`# \`${subpath.specifier}\``, 'The [index](README.md) lists the other import paths.', ...sections);
}

function sectionsOf({ items }: Subpath): [string, Item[]][] {
  return Object.entries(SECTIONS)
    .map(([kind, title]): [string, Item[]] => [title, items.filter((item) => item.kind === kind)])
    .filter(([, ofKind]) => ofKind.length > 0);
}

/** A Markdown link to each item, in the order of the pages. */
function linksOf(subpaths: readonly Subpath[]): Links {
  return new Map(
    subpaths.flatMap((subpath) => {
      const items = sectionsOf(subpath).flatMap(([, ofKind]) => ofKind);
      const anchors = anchorsOf(items.map(({ name }) => name));
      return items.map((item, index) => [item, `[${item.name}](${fileOf(subpath)}#${anchors[index]})`] as const);
    }),
  );
}

function itemBlocks(item: Item, links: Links): string[] {
  const { name, signature, comment } = item;
  const code = signature.includes('\n') ? fence(`ts ${SIGNATURE}`, signature) : codeSpan(signature);
  const homes = item.members.map((member) => homeOf(member, [...links.keys()]) ?? item);
  const membersAt = (home: Item): Member[] => item.members.filter((_, index) => homes[index] === home);
  const shared = [...new Set(homes)]
    .filter((home) => home !== item)
    .map(
      (home) =>
        `- As in ${links.get(home)}: ${membersAt(home)
          .map(({ name }) => codeSpan(name))
          .join(', ')}`,
    );
  // A bare `interface Name` says no more than the heading.
  const head = signature === `interface ${name}` ? '' : code;
  return [`### ${name}`, head, comment, [...memberLines(membersAt(item)), ...shared].join('\n')];
}

/**
 * The one exported item that describes an inherited member: the type that declares it, or else the largest type of
 * options that has it, or else the first item that has it.
 */
function homeOf({ name, comment, isInherited }: Member, items: readonly Item[]): Item | undefined {
  if (!isInherited || !comment) return undefined;
  const isSame = (member: Member): boolean => member.name === name && member.comment === comment;
  const sharing = items.filter(({ kind, members }) => kind !== 'unexported' && members.some(isSame));
  const owner = sharing.find(({ members }) => members.some((member) => isSame(member) && !member.isInherited));
  const [largest] = sharing.filter(isOptions).sort((a, b) => b.members.length - a.members.length);
  return owner ?? largest ?? sharing[0];
}

function memberLines(members: readonly Member[]): string[] {
  return members.map(({ signature, comment, members }) => {
    const text = [codeSpan(signature) + (comment && `: ${comment}`), ...memberLines(members)].join('\n');
    return `- ${text.replace(/\n(?=.)/g, '\n  ')}`;
  });
}

function codeSpan(code: string): string {
  return code.includes('`') ? `\`\` ${code} \`\`` : `\`${code}\``;
}

function fileOf({ specifier }: Subpath): string {
  return `${specifier.split('/')[1] ?? 'core'}.md`;
}

function fence(info: string, code: string): string {
  return `\`\`\`${info}\n${code}\n\`\`\``;
}

function page(...blocks: string[]): string {
  return `${[GENERATED, ...blocks].filter(Boolean).join('\n\n')}\n`;
}
