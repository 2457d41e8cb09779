import type { ComponentChildren, VNode } from 'preact';
import type { Json } from '../../../support/json.js';

/** Characters that draw nothing, pass for a space or reorder their neighbours, except the joints of an emoji. */
const HIDDEN =
  /((?:(?![\n\t ]|(?<=\p{Extended_Pictographic})\uFE0F|(?<=\p{Extended_Pictographic}[\uFE0F\p{Emoji_Modifier}]?)\u200D\p{Extended_Pictographic})[\p{Cc}\p{Cf}\p{Cs}\p{Co}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]){1,64})/u;

/** Past this many, the codes are still written out, but get no element of their own. */
const MAX_HIGHLIGHTS = 500;

function codesOf(hidden: string): string {
  return [...hidden].map((char) => `‹U+${char.codePointAt(0)?.toString(16).toUpperCase().padStart(4, '0')}›`).join('');
}

/** Stored text, whole, with the code of each hidden character in its place. */
export function Text({ children }: { readonly children: string }): VNode {
  const pieces = children.split(HIDDEN).map((piece, index) => (index % 2 ? codesOf(piece) : piece));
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

/** A value as JSON for a text field, where a hidden character can show only as its escape. */
export function editableJson(value: Json): string {
  const escaped = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  const pieces = JSON.stringify(value, null, 2).split(HIDDEN);
  return pieces.map((piece, index) => (index % 2 ? piece.replace(/./gs, escaped) : piece)).join('');
}
