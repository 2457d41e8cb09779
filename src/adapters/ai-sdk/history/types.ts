// The AI SDK's messages, as far as this library writes them. They are spelt out so that `ai` need not be installed.

type JsonValue = string | number | boolean | null | JsonValue[] | { [key: string]: JsonValue };

export type ProviderData = Record<string, Record<string, JsonValue>>;

type WithOptions<Part> = Part & {
  /** The part's provider data, by provider. */
  providerOptions?: ProviderData | undefined;
};

export type ToolOutput =
  | { type: 'text' | 'error-text'; value: string }
  | { type: 'json' | 'error-json'; value: JsonValue }
  | { type: 'execution-denied'; reason: string }
  | {
      type: 'content';
      value: ({ type: 'text'; text: string } | { type: 'file-data'; mediaType: string; data: string })[];
    };

type ModelUserPart = WithOptions<{ type: 'text'; text: string } | { type: 'file'; mediaType: string; data: string }>;
export type ModelResult = WithOptions<{
  type: 'tool-result';
  toolCallId: string;
  toolName: string;
  output: ToolOutput;
}>;
export type ModelPart =
  | ModelUserPart
  | ModelResult
  | WithOptions<{ type: 'reasoning'; text: string }>
  | WithOptions<{ type: 'tool-call'; toolCallId: string; toolName: string; input: unknown }>;

/** A `ModelMessage` of the AI SDK. */
export type ModelMessage =
  | { role: 'user'; content: ModelUserPart[] }
  | { role: 'assistant'; content: ModelPart[] }
  | { role: 'tool'; content: ModelResult[] };

export type UIToolState =
  | { state: 'input-streaming' | 'input-available' }
  | { state: 'approval-requested'; approval: { id: string } }
  | { state: 'approval-responded'; approval: { id: string; approved: boolean; reason?: string } }
  | { state: 'output-available'; output: unknown }
  | { state: 'output-error'; errorText: string }
  | { state: 'output-denied'; approval: { id: string; approved: false; reason?: string } };

export type UIToolPart = UIToolState & {
  type: `tool-${string}`;
  toolCallId: string;
  input: unknown;
  providerExecuted?: boolean;
  callProviderMetadata?: ProviderData;
};

export type UITextPart = {
  type: 'text' | 'reasoning';
  text: string;
  state?: 'streaming' | 'done';
  providerMetadata?: ProviderData;
};

export type UIAttachment =
  | { type: 'file'; mediaType: string; url: string; filename?: string }
  | { type: 'source-url'; sourceId: string; url: string; title?: string }
  | { type: 'source-document'; sourceId: string; mediaType: string; title: string; filename?: string };

export type UIPart = UIToolPart | UITextPart | UIAttachment | { type: 'step-start' };

/** The `metadata` of an assistant's message: how its run stands. */
export interface ChatMetadata {
  /**
   * `continued` means that a later message steered the run, and the rest is in the answer to that message. If that came
   * from another tab or process, load the chat again.
   */
  status: 'running' | 'continued' | 'paused' | 'completed' | 'stopped' | 'failed';
  /** The `reason` of the run's ending or pause. */
  reason: string | null;
}

/** A `UIMessage` of the AI SDK. */
export interface UIMessage {
  id: string;
  role: 'user' | 'assistant';
  parts: UIPart[];
  metadata?: ChatMetadata;
}

/** A `UIMessageChunk` of the AI SDK. */
export type UIChunk =
  | UIAttachment
  | { type: 'start'; messageId: string; messageMetadata: ChatMetadata }
  | { type: 'finish'; messageMetadata?: ChatMetadata }
  | { type: 'error'; errorText: string }
  | { type: 'start-step' | 'finish-step' }
  | { type: 'reset-step' }
  | { type: `${UITextPart['type']}-${'start' | 'end'}`; id: string }
  | { type: `${UITextPart['type']}-delta`; id: string; delta: string }
  | { type: 'tool-input-start'; toolCallId: string; toolName: string }
  | { type: 'tool-input-delta'; toolCallId: string; inputTextDelta: string }
  | { type: 'tool-input-available'; toolCallId: string; toolName: string; input: unknown }
  | { type: 'tool-approval-request'; toolCallId: string; approvalId: string }
  | { type: 'tool-output-available'; toolCallId: string; output: unknown; preliminary?: boolean }
  | { type: 'tool-output-error'; toolCallId: string; errorText: string }
  | { type: 'tool-output-denied'; toolCallId: string };
