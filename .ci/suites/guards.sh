#!/usr/bin/env bash
# Stop conditions and atMostOnce inside the AI SDK, OpenAI Agents, LangChain and pi, and kill -9 on two of them.
# Usage: guards.sh [KILLS], 2 of each agent by default.
source .ci/lib.sh

apt_install postgresql
on_node24 npm ci --ignore-scripts --prefix integration/guards
# The programs there import the built package by its name. With a file: dependency, npm would build it again.
ln -s "$PWD" integration/guards/node_modules/loopwright
npx tsc --project integration/guards
on_node24 npx vitest run --config integration/guards/vitest.config.ts
on_node24 node integration/guards/kills/main.ts "${1:-2}"
