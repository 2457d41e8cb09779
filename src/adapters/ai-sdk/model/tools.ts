import type { LanguageModelV3CallOptions, LanguageModelV3FunctionTool } from '@ai-sdk/provider';
import type { ModelRequest, ToolSpec } from '../../../index.js';
import type { Dialect } from './dialect.js';
import { acceptedName } from './names.js';
import type { ProviderTools } from './options.js';

/** A provider's tool with the name of one of the loop's takes its place in the list, and the loop's tool runs it. */
export function toolOptions(
  request: ModelRequest,
  providerTools: ProviderTools,
  dialect: Dialect,
): Pick<LanguageModelV3CallOptions, 'tools' | 'toolChoice'> {
  // Claude drops its cache of the messages when the choice changes. But a provider's own tools must not be let run.
  const keepsCache = request.forSummary && dialect.cacheMarker && Object.keys(providerTools).length === 0;
  const choice = keepsCache ? 'auto' : request.toolChoice;
  if (choice === 'none' && !dialect.takesCallsWithoutTools) return {};
  const own = request.tools.filter(({ name }) => !Object.hasOwn(providerTools, name));
  const tools = [
    ...own.map((spec) => toFunction(spec, dialect)),
    ...Object.entries(providerTools).map(([name, tool]) => ({ ...tool, name: acceptedName(name, dialect) })),
  ];
  // Providers refuse a tool choice that comes without tools.
  if (tools.length === 0) return {};
  if (typeof choice === 'string') return { tools, toolChoice: { type: choice } };
  return { tools, toolChoice: { type: 'tool', toolName: acceptedName(choice.tool, dialect) } };
}

/** The loop's name for the tool that the model called. */
export function loopName(called: string, { tools }: ModelRequest, dialect: Dialect): string {
  return tools.find(({ name }) => acceptedName(name, dialect) === called)?.name ?? called;
}

function toFunction({ name, description, inputSchema }: ToolSpec, dialect: Dialect): LanguageModelV3FunctionTool {
  return {
    type: 'function',
    name: acceptedName(name, dialect),
    description,
    // Anthropic refuses a schema without its `type`, and OpenAI one without `properties`.
    inputSchema: { type: 'object', properties: {}, ...inputSchema },
    strict: dialect.strictByDefault ? false : undefined,
  };
}
