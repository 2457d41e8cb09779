// The modules that OpenClaw supplies at run time, as far as the plugin uses them.

declare module 'openclaw/plugin-sdk/gateway-runtime' {
  export function callGatewayFromCli(
    method: string,
    options: { json: boolean; timeout: string },
    params: object,
    extra: { progress: boolean; signal?: AbortSignal | undefined },
  ): Promise<unknown>;
}

declare module 'openclaw/plugin-sdk/command-auth-native' {
  export function resolveCommandAuthorization(query: {
    ctx: { Provider?: string; AccountId?: string; SenderId?: string; From?: string };
    cfg: unknown;
    commandAuthorized: boolean;
  }): { isAuthorizedSender: boolean };
}
