#!/usr/bin/env bash
# The library inside other people's code: MCP servers, the OpenTelemetry SDK, grammY, Chromium and Deno.
source .ci/lib.sh

npm ci --ignore-scripts --prefix integration/hosts
npx tsc --project integration/hosts
npx vitest run --config integration/hosts/vitest.config.ts
