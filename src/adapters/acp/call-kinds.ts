/** The first two only read. */
export const CALL_KINDS = [
  ...['read', 'search', 'edit', 'delete', 'move'],
  ...['execute', 'fetch', 'think', 'switch_mode', 'other'],
] as const;

/**
 * What the agent says that a call does: `read`, `search`, `edit`, `delete`, `move`, `execute`, `fetch`, `think`,
 * `switch_mode` or `other`. The journal has it as the tool's name.
 */
export type CallKind = (typeof CALL_KINDS)[number];

export const READING: readonly CallKind[] = CALL_KINDS.slice(0, 2);
