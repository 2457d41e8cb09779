import { ExecutionLoop, MemoryCheckpointStore, RetryPolicy, textOf, tool } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';

export const never = () => new Promise(() => {});
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
export const quick = (options = {}) => new RetryPolicy({ minDelayMs: 0, ...options });
export const httpError = (status, fields = {}) => Object.assign(new Error(`HTTP ${status}`), { status, ...fields });

export function deferred() {
  const controls = {};
  return Object.assign(new Promise((resolve, reject) => Object.assign(controls, { resolve, reject })), controls);
}

/** A tool that notes each input in `inputs` and each call in `calls`. */
export function spyTool(execute = () => 'ok', options = {}) {
  const inputs = [];
  const calls = [];
  const defined = tool({
    input: { type: 'object' },
    ...options,
    execute(input, call) {
      inputs.push(input);
      calls.push(call);
      return execute(input, call);
    },
  });
  return Object.defineProperties(defined, { inputs: { value: inputs }, calls: { value: calls } });
}

/** A loop on a scripted model that retries without waiting, and the events that it emits. */
export function agent(script, options = {}) {
  const model = scriptedModel(script);
  const loop = new ExecutionLoop({ model, retry: { model: quick() }, ...options });
  const events = [];
  loop.on('*', (event) => events.push(event));
  return { loop, model, events };
}

/** A script that calls a tool with fresh input for ever. */
export function endless(call = 'work', reply = {}) {
  let n = 0;
  return () => ({ call, input: { n: n++ }, ...reply });
}

export const results = ({ messages }) => messages.filter((message) => message.role === 'tool');
export const statuses = (result) => results(result).map(({ status }) => status);
export const userTexts = ({ messages }) =>
  messages.filter(({ role }) => role === 'user').map(({ content }) => textOf(content));

/** A store whose appends go through `intercept(write, entries)`. */
export function interceptedStore(intercept, inner = new MemoryCheckpointStore()) {
  return {
    load: (id, from) => inner.load(id, from),
    list: () => inner.list(),
    delete: (id) => inner.delete(id),
    append: (id, length, entries) => intercept(() => inner.append(id, length, entries), entries),
  };
}

/** A view of `store` whose process dies, as far as the journal can tell, before it writes a matching entry. */
export function dyingBefore(matches, store) {
  return interceptedStore(
    (write, entries) => (entries.some(matches) ? Promise.reject(new Error('killed')) : write()),
    store,
  );
}
