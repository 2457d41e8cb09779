// A store as it may look in the morning, written by real runs of scripted agents. The page's tests and picture use it.
import { crc32, deflateSync } from 'node:zlib';

/** A PNG of a small bar chart. */
export function png(width = 360, height = 120) {
  const chunk = (type, data) => {
    const body = Buffer.concat([Buffer.from(type), data]);
    return Buffer.concat([word(data.length), body, word(crc32(body))]);
  };
  const word = (number) => Buffer.from(number.toString(16).padStart(8, '0'), 'hex');
  const isBar = (x, y) => x % 30 > 8 && height - y < 20 + ((Math.floor(x / 30) * 37) % 90);
  const line = (y) => [0, ...Array.from({ length: width }, (_, x) => (isBar(x, y) ? 110 : 240))];
  return Buffer.concat([
    Buffer.from('89504e470d0a1a0a', 'hex'),
    chunk('IHDR', Buffer.concat([word(width), word(height), Buffer.from([8, 0, 0, 0, 0])])),
    chunk('IDAT', deflateSync(Buffer.from(Array.from({ length: height }, (_, y) => line(y)).flat()))),
    chunk('IEND', Buffer.alloc(0)),
  ]);
}

export async function writeNight(library, { scriptedModel }, store) {
  const { ExecutionLoop, maxCost, maxIterations, tool, windowCompaction, withFiles } = library;
  let now = Date.now() - 8 * 3_600_000;
  const worked = new Map();
  let isDead = false;
  /** The store, with the clock of a night. While `isDead` it takes nothing, as after a kill. */
  const nightly = new Proxy(store, {
    get: (_, name) => (name === 'append' ? append : store[name]?.bind(store)),
  });
  async function append(id, length, entries) {
    if (isDead) throw new Error('The process is gone');
    const timed = entries.map((entry) => {
      const passed = { reply: 2100, result: 350 }[entry.type] ?? 0;
      const spent = passed + (passed ? (length * 977) % passed : 0);
      worked.set(id, entry.type === 'run' ? 0 : worked.get(id) + spent);
      now += spent;
      return { ...entry, at: now, ms: worked.get(id) };
    });
    await store.append(id, length, timed);
  }

  const says = (output, more) => tool({ ...more, execute: () => output });
  function die() {
    isDead = true;
  }
  function agent(name, steps, tools, options = {}) {
    const script = scriptedModel(steps);
    async function model(request, call) {
      const inputTokens = 1800 + JSON.stringify(request.messages).length * 6;
      return { ...(await script(request, call)), modelId: 'large-1', usage: { inputTokens, outputTokens: 180 } };
    }
    const settings = { prices: { input: 3, output: 15 }, stopWhen: [maxIterations(60)] };
    return new ExecutionLoop({ name, model, tools, store: nightly, ...settings, ...options });
  }
  async function run(loop, sessionId, message, pauseMinutes = 35) {
    now += pauseMinutes * 60_000;
    await (message ? loop.run(message, { sessionId }) : loop.resume(sessionId));
    isDead = false;
  }
  const call = (name, input, text) => ({ call: name, input, text });

  await run(agent('digest', ['Wrote 14 stories.'], {}), 'morning-digest', 'Write the digest');
  const searches = ['flights', 'trains', 'ferries', 'buses'].map((query) => call('search', { query }));
  const research = agent('research', searches, { search: says('12 results') }, { stopWhen: [maxCost(0.03)] });
  await run(research, 'travel-prices', 'Compare the fares');
  const quota = Object.assign(new Error('Your credit balance is too low'), { statusCode: 402 });
  await run(agent('triage', [quota], {}), 'inbox-triage', 'Sort the inbox');
  for (const ticket of [4811, 4814, 4820]) {
    const steps = [call('find_order', { ticket }), 'The parcel arrives on Tuesday.'];
    await run(agent('support', steps, { find_order: says('Shipped') }), `ticket-${ticket}`, 'Where is my parcel?');
  }
  const question = call('ask', { question: 'The upgrade drops Node 18. Go ahead, or stay on version 4?' });
  await run(agent('upkeep', [question], { ask: tool({ input: { type: 'object' } }) }), 'upgrade-deps', 'Upgrade');
  const mail = call('send_email', { to: 'accounts@example.com', subject: 'Invoice 2041 is overdue' });
  await run(
    agent('billing', [mail], { send_email: tool({ execute: die }) }),
    'chase-invoices',
    'Chase the overdue invoices',
  );

  const invoices = Array.from({ length: 14 }, (_, index) => call('read_invoice', { id: 2030 + index }));
  const auditor = agent('auditor', [call('read_ledger', { order: 7731 }), 'Order 7731 was charged twice.'], {
    read_ledger: says({ charges: [{ cents: 12900 }, { cents: 12900 }] }),
  });
  const chart = { mediaType: 'image/png', data: png().toString('base64') };
  const billing = agent(
    'billing',
    [
      ...invoices,
      'All 14 invoices match the ledger.',
      call('list_payouts', { day: 'yesterday' }, 'I will compare the payouts with the orders.'),
      Object.assign(new Error('Overloaded'), { statusCode: 529 }),
      call('plot', { of: 'payouts by hour' }),
      call('fetch_statement', { account: 'main' }),
      call('audit', { task: 'Why is order 7731 off by $129?' }, 'One order does not match.'),
      call(
        'refund',
        { order: 7731, cents: 12900, reason: 'Charged twice on the same card' },
        'The customer is owed $129.',
      ),
    ],
    {
      read_invoice: tool({
        execute: ({ id }) => ({ id, status: 'paid', lines: 'Paper, ink and postage. '.repeat(9) }),
      }),
      list_payouts: says({ count: 212, cents: 1_840_250 }),
      plot: says(withFiles('Plotted 212 payouts', [chart])),
      fetch_statement: tool({
        idempotent: true,
        execute: (_, { attempt }) => (attempt === 1 ? die() : '212 rows'),
      }),
      audit: auditor.asTool(),
      refund: says('Refunded', { needsApproval: true }),
    },
    {
      compaction: windowCompaction({ keepIterations: 4, afterIterations: 16 }),
      system: 'You keep the books of a small shop.',
    },
  );
  await run(billing, 'reconcile-payouts', 'Check this week’s invoices against the ledger');
  await run(billing, 'reconcile-payouts', 'Reconcile yesterday’s payouts', 60);
  await run(billing, 'reconcile-payouts', undefined, 2);
}
