#!/usr/bin/env bash
# The library inside other people's code: MCP servers, the OpenTelemetry SDK, grammY, React and Chromium.
source .ci/lib.sh

apt_install chromium
npm ci --ignore-scripts --prefix integration/hosts
npm ci --ignore-scripts --prefix examples/telegram-bot
npm ci --ignore-scripts --prefix examples/web
npx tsc --project integration/hosts
npx tsc --project examples/web
npx vitest run --config integration/hosts/vitest.config.ts
