#!/usr/bin/env bash
# Tools, histories and the chat handler, against the client of AI SDK 6 and 7.
source .ci/lib.sh

on_node24 npm ci --ignore-scripts --prefix integration/chat
npx tsc --project integration/chat
on_node24 npx vitest run --config integration/chat/vitest.config.ts
