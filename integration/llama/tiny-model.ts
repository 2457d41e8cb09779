// A Llama of one layer, with random weights and a token for each character, in the GGUF format (version 3).
// It knows nothing. A grammar decides what it says.

const [WIDTH, HIDDEN, HEADS, ALIGNMENT] = [64, 128, 2, 32];
const TYPE = { u32: 4, i32: 5, f32: 6, string: 8, array: 9 };
const TOKEN = { normal: 1, unknown: 2, control: 3, added: 4, byte: 6 };

const u32 = (value) => Buffer.from(Uint32Array.of(value).buffer);
const u64 = (value) => Buffer.from(BigUint64Array.of(BigInt(value)).buffer);
const f32 = (value) => Buffer.from(Float32Array.of(value).buffer);
const string = (text) => Buffer.concat([u64(Buffer.byteLength(text)), Buffer.from(text)]);
const ENCODE = { u32, i32: u32, f32, string };

function field(key, type, value) {
  const head = Array.isArray(value) ? [u32(TYPE.array), u32(TYPE[type]), u64(value.length)] : [u32(TYPE[type])];
  return Buffer.concat([string(key), ...head, ...[value].flat().map((one) => ENCODE[type](one))]);
}

export function tinyModel(): Buffer {
  const codes = (from, to) => Array.from({ length: to - from }, (_, n) => from + n);
  const tokens = [
    ['<unk>', TOKEN.unknown],
    ['<s>', TOKEN.control],
    ['</s>', TOKEN.control],
    ['<tool_call>\n{', TOKEN.added],
    ...codes(0, 256).map((code) => [`<0x${code.toString(16).toUpperCase().padStart(2, '0')}>`, TOKEN.byte]),
    ...['▁', ...codes(33, 127).map((code) => String.fromCharCode(code))].map((char) => [char, TOKEN.normal]),
  ];
  const fields = [
    field('general.architecture', 'string', 'llama'),
    field('llama.context_length', 'u32', 8192),
    field('llama.embedding_length', 'u32', WIDTH),
    field('llama.block_count', 'u32', 1),
    field('llama.feed_forward_length', 'u32', HIDDEN),
    field('llama.attention.head_count', 'u32', HEADS),
    field('llama.attention.layer_norm_rms_epsilon', 'f32', 1e-5),
    field('tokenizer.ggml.model', 'string', 'llama'),
    field(
      'tokenizer.ggml.tokens',
      'string',
      tokens.map(([text]) => text),
    ),
    field(
      'tokenizer.ggml.token_type',
      'i32',
      tokens.map(([, type]) => type),
    ),
  ];
  const shapes = Object.entries({
    token_embd: [WIDTH, tokens.length],
    output_norm: [WIDTH],
    output: [WIDTH, tokens.length],
    'blk.0.attn_norm': [WIDTH],
    ...Object.fromEntries(['q', 'k', 'v', 'output'].map((name) => [`blk.0.attn_${name}`, [WIDTH, WIDTH]])),
    'blk.0.ffn_norm': [WIDTH],
    'blk.0.ffn_gate': [WIDTH, HIDDEN],
    'blk.0.ffn_up': [WIDTH, HIDDEN],
    'blk.0.ffn_down': [HIDDEN, WIDTH],
  });

  // Each tensor's size is a multiple of the alignment, so only the header needs padding.
  let count = 0;
  const tensors = shapes.map(([name, shape]) => {
    const offset = count * 4;
    count += shape.reduce((product, size) => product * size);
    return Buffer.concat([string(`${name}.weight`), u32(shape.length), ...shape.map(u64), u32(0), u64(offset)]);
  });
  const weights = Float32Array.from({ length: count }, (_, n) => ((Math.sin(n) * 1e4) % 1) / 10);
  const header = Buffer.concat([
    Buffer.from('GGUF'),
    u32(3),
    u64(tensors.length),
    u64(fields.length),
    ...fields,
    ...tensors,
  ]);
  return Buffer.concat([header, Buffer.alloc(-header.length & (ALIGNMENT - 1)), Buffer.from(weights.buffer)]);
}
