#!/usr/bin/env bash
# The newest AI SDK providers and the official OpenAI, Anthropic and Google clients, against loopback servers.
source .ci/lib.sh

on_node24 npm ci --ignore-scripts --prefix integration/providers
npx tsc --project integration/providers
on_node24 npx vitest run --config integration/providers/vitest.config.ts

# Real recordings are not in the repository, so this only keeps their replay working.
bash .ci/measurements/recordings.sh integration/providers/replay/made-up
