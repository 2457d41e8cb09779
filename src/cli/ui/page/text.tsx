import type { ComponentChildren, VNode } from 'preact';
import type { Json } from '../../../support/json.js';
import { splitHidden } from '../../exact.js';

/** Past this many, the codes are still written out, but get no element of their own. */
const MAX_HIGHLIGHTS = 500;

function codesOf(hidden: string): string {
  return [...hidden].map((char) => `‹U+${char.codePointAt(0)?.toString(16).toUpperCase().padStart(4, '0')}›`).join('');
}

/** Stored text, whole, with the code of each hidden character in its place. */
export function Text({ children }: { readonly children: string }): VNode {
  const pieces = splitHidden(children).map((piece, index) => (index % 2 ? codesOf(piece) : piece));
  const highlighted = pieces.slice(0, MAX_HIGHLIGHTS * 2).map((piece, index): ComponentChildren => {
    return index % 2 ? <mark title="A character that would not show">{piece}</mark> : piece;
  });
  return (
    <bdi dir="ltr">
      {highlighted}
      {pieces.slice(MAX_HIGHLIGHTS * 2).join('')}
    </bdi>
  );
}

const MAX_FIELDS = 100;

/** A JSON value, whole. An object's fields each get a row, so that a long text in one reads as it was written. */
export function Value({ value }: { readonly value: Json }): VNode {
  const fields = typeof value === 'object' && value !== null && !Array.isArray(value) ? Object.entries(value) : [];
  if (fields.length === 0 || fields.length > MAX_FIELDS) {
    return (
      <pre class="value">
        <Text>{asText(value)}</Text>
      </pre>
    );
  }
  return (
    <dl class="value">
      {fields.map(([name, field]) => (
        <div key={name}>
          <dt>
            <Text>{name}</Text>
          </dt>
          <dd class={typeof field === 'string' ? 'string' : undefined}>
            <Text>{asText(field)}</Text>
          </dd>
        </div>
      ))}
    </dl>
  );
}

function asText(value: Json): string {
  return typeof value === 'string' ? value : JSON.stringify(value, null, 2);
}
