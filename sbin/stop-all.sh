#!/usr/bin/env bash
# Stops the workers and then the masters of conf/hosts, over ssh: stop-all.sh [--quick|--for-good]
exec "$(dirname -- "${BASH_SOURCE[0]}")/rss-daemon.sh" stop all "$@"
