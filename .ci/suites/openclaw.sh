#!/usr/bin/env bash
# Boots the real OpenClaw gateway with the built plugin, against a mock model and a mock Telegram.
source .ci/lib.sh

cd integration/openclaw
on_node24 npm ci --no-audit --no-fund
on_node24 node --test --test-reporter=spec plugin.test.ts
