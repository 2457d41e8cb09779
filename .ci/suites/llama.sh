#!/usr/bin/env bash
# The loop against a real llama-server, which the tests start with a tiny model of random weights.
source .ci/lib.sh

conda_install "$TOOLS/llama" llama-server 'llama.cpp=*=cpu*'
PATH="$PATH:$TOOLS/llama/bin" npx vitest run --config integration/llama/vitest.config.ts
