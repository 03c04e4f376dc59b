#!/usr/bin/env bash
# Restarts the daemons of conf/hosts one at a time, while jobs run: restart-all.sh [--timeout DURATION]
exec "$(dirname -- "${BASH_SOURCE[0]}")/rss-daemon.sh" restart all "$@"
