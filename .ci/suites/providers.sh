#!/usr/bin/env bash
# The newest AI SDK providers and the official OpenAI, Anthropic and Google clients, against loopback servers.
source .ci/lib.sh

on_node24 npm ci --ignore-scripts --prefix integration/providers
npx tsc --project integration/providers
on_node24 npx vitest run --config integration/providers/vitest.config.ts

recordings="${LOOPWRIGHT_RECORDINGS:-../shared/recordings}"
if [ -d "$recordings" ]; then
  on_node24 npx tsx --tsconfig integration/providers/tsconfig.json integration/providers/replay/main.ts "$recordings"
else
  echo "No recordings at $recordings, so real provider traffic was not replayed."
fi
