#!/usr/bin/env bash
# Stops the worker that start-worker.sh started, and waits for its exit: stop-worker.sh [INSTANCE] [--quick|--for-good]
exec "$(dirname -- "${BASH_SOURCE[0]}")/rss-daemon.sh" stop worker "$@"
