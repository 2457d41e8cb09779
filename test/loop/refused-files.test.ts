import { fallback, MemoryCheckpointStore, stopCondition, windowCompaction, withFiles } from 'loopwright';
import { dryRunJournals, replay, scriptedModel } from 'loopwright/testing';
import { expect, test } from 'vitest';
import { agent, spyTool, userTexts } from './support.js';

const image = (data) => ({ type: 'file', mediaType: 'image/png', data });
const tools = { shoot: spyTool(({ data }) => withFiles('A screenshot', [image(data)])) };
const shoot = (data) => ({ call: 'shoot', input: { data } });
const refusal = (message, status = 400) => Object.assign(new Error(message), { status });
const tooLarge = refusal('messages.2.content.0.image.source.base64.data: At least one dimension exceeds 8000 pixels');
const filesIn = ({ messages }) =>
  messages.flatMap(({ files, content }) => files ?? content ?? []).flatMap(({ data }) => data ?? []);

test('a refused file is left out for good, the model is told why, and earlier files stay', async () => {
  const store = new MemoryCheckpointStore();
  const { loop, model, events } = agent([shoot('good'), shoot('huge'), tooLarge, shoot('tiny'), 'Seen'], {
    tools,
    store,
  });
  expect(await loop.run('Look', { sessionId: 's' })).toMatchObject({ output: 'Seen', iterations: 4 });
  expect(model.requests.map(filesIn)).toEqual([[], ['good'], ['good', 'huge'], ['good'], ['good', 'tiny']]);
  expect(userTexts(model.requests[3]).at(-1)).toContain('exceeds 8000 pixels');
  expect(model.requests[3].compactedCount).toBeUndefined();
  expect(events.filter(({ type }) => type === 'nudge')).toMatchObject([{ source: 'files' }]);

  const restarted = agent(['Again'], { tools, store });
  await restarted.loop.run('And now?', { sessionId: 's' });
  expect(filesIn(restarted.model.requests[0])).toEqual(['good', 'tiny']);
  expect(JSON.stringify(await store.load('s'))).toContain('"mediaType":"image/png","data":"huge"');
});

test('if that is not enough all files go, and after that the run fails', async () => {
  const { loop, model } = agent([shoot('old1'), shoot('new1'), tooLarge, tooLarge, tooLarge], { tools });
  expect(await loop.run('Look')).toMatchObject({ reason: 'model_error', error: tooLarge });
  expect(model.requests.slice(2).map(filesIn)).toEqual([['old1', 'new1'], ['old1'], []]);
  expect(model.requests.at(-1).compactedCount).toBe(6);
});

test('a task that loses its file is still kept through a compaction', async () => {
  const compaction = windowCompaction({ keepIterations: 1, afterIterations: 1 });
  const { loop, model } = agent([tooLarge, shoot('aaaa'), shoot('bbbb'), 'Seen'], { tools, compaction });
  await loop.run([{ type: 'text', text: 'Look ' }, image('huge')]);
  expect(userTexts(model.requests.at(-1))).toEqual(['Look [file left out]', expect.stringContaining('removed')]);
});

test.for([
  ['an error about something else', refusal('tools.0.name: read_image is not allowed'), {}],
  ['an error that may pass', refusal('The image service is down', 503), {}],
  ['a model with image in its name', refusal('models/gemini-2.5-flash-image is not found', 404), {}],
  ['a key without access', refusal('This key may not read images', 403), {}],
  ['a bad argument named image', refusal("Invalid schema for function 'edit': 'image' has no type"), {}],
  ['a bad tool named pdf', refusal('tools.1.custom.name: pdf is reserved'), {}],
  ['a loop that never cuts', tooLarge, { compaction: false }],
])('%s leaves the files in', async ([, error, options]) => {
  const { loop } = agent(() => error, options);
  const result = await loop.run([image('huge')], { sessionId: 's' });
  expect(result.reason).toBe('model_error');
  expect(filesIn(result)).toEqual(['huge']);
  expect(await replay(await loop.sessions.read('s'), options)).toEqual({ runs: 1, iterations: 0 });
});

test('a model that takes no images at all is asked without them', async () => {
  const { loop } = agent([refusal('image_url is only supported by certain models'), 'Unseen']);
  expect(await loop.run([image('tiny')])).toMatchObject({ output: 'Unseen' });
});

test('the session replays, and a dry run checks when the loop did', async () => {
  let checks = 0;
  const counting = stopCondition('counting', () => void checks++);
  const script = [shoot('old1'), shoot('new1'), tooLarge, refusal(`Bad PDF ${'x '.repeat(400)}`), 'Seen'];
  const { loop } = agent(script, { tools, stopWhen: [counting] });
  await loop.run('Look', { sessionId: 's' });
  const session = await loop.sessions.read('s');
  expect(await replay(session, { tools })).toEqual({ runs: 1, iterations: 3 });
  const live = checks;
  await dryRunJournals(counting, [session]);
  expect(checks).toBe(2 * live);
});

test("one session's refused file does not send the others to the backup", async () => {
  const model = fallback(scriptedModel([tooLarge, 'Primary']), scriptedModel(['Backup']));
  const { loop } = agent([], { model });
  expect(await loop.run([image('huge')])).toMatchObject({ output: 'Backup' });
  expect(await loop.run('Hello')).toMatchObject({ output: 'Primary' });
});
