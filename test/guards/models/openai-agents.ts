import { type Model, type protocol, setTracingDisabled, Usage } from '@openai/agents-core';
import { type Script, TOKENS } from './script.ts';

setTracingDisabled(true);

export function agentsModel(script: Script): Model {
  const getResponse: Model['getResponse'] = async ({ input }) => {
    const prompt = typeof input === 'string' ? [{ role: 'user', content: input }] : input;
    const said = prompt.flatMap((item) => ('role' in item && item.role === 'user' ? String(item.content) : []));
    const { call, text, measured = true } = await script(said, prompt);
    const status = 'completed';
    const output: protocol.OutputModelItem[] = [
      { type: 'message', role: 'assistant', status, content: [{ type: 'output_text', text }] },
    ];
    if (call)
      output.push({
        type: 'function_call',
        callId: call.id,
        name: call.name,
        status,
        arguments: JSON.stringify(call.input),
      });
    const counts = {
      inputTokens: TOKENS.input,
      outputTokens: TOKENS.output,
      inputTokensDetails: [{ cached_tokens: TOKENS.cached }],
    };
    return { output, usage: new Usage(measured ? counts : undefined), responseId: call?.id ?? 'answer' };
  };
  return {
    getResponse,
    async *getStreamedResponse(request) {
      const { output, usage, responseId: id = '' } = await getResponse(request);
      yield { type: 'response_started' };
      yield { type: 'response_done', response: { id, usage, output: output as protocol.OutputModelItem[] } };
    },
  };
}
