#!/usr/bin/env bash
# Runs a master or a worker in the background. Written for bash 3.2, which macOS ships.

usage="usage: rss-daemon.sh start master|worker [INSTANCE] [ARGUMENT]...
       rss-daemon.sh stop|status|check master|worker [INSTANCE]
       rss-daemon.sh stop worker [INSTANCE] [--quick|--for-good]
       rss-daemon.sh start|stop|status|check all
       rss-daemon.sh stop all [--quick|--for-good]
       rss-daemon.sh restart all [--timeout DURATION]
Each takes --config DIR, in place of conf/. Further arguments of start go to \"shoal master\" or \"shoal worker\".
A worker that is stopped first hands over the data that only it has. With --for-good it hands over all its data, and
with --quick none, which is the default for all."

# By default these are above the daemon's own deadlines: rss.register.worker.timeout, and rss.worker.drain.timeout
# followed by rss.flush.timeout.
start_seconds=600
stop_seconds=600

fail() {
  echo "rss-daemon.sh: $1" >&2
  exit "${2:-1}"
}

# Takes --config from wherever it stands, and leaves the rest in $words.
read_arguments() {
  local folder
  config='' words=()
  while [ $# -gt 0 ]; do
    case $1 in
      -h | --help) echo "$usage" && exit 0 ;;
      --config | --config=*)
        if [ "$1" = --config ]; then folder=${2:-} && shift; else folder=${1#*=}; fi
        [ -d "$folder" ] || fail "--config needs a folder, and \"$folder\" is none" 2
        [ -z "$config" ] || fail "--config is given twice" 2
        config=$(CDPATH='' cd -- "$folder" && pwd) || fail "cannot enter $folder" 2
        export RSS_CONF_DIR=$config
        ;;
      *) words+=("$1") ;;
    esac
    shift
  done
}

# Given a value, every line of rss-env.sh sees that in WORKER_INSTANCE, even after one that sets a number of workers.
load_environment() {
  local shoal_instance=${1:-} shoal_config=$config shoal_file="${RSS_CONF_DIR:-$RSS_HOME/conf}/rss-env.sh"
  if [ -f "$shoal_file" ]; then
    [ -r "$shoal_file" ] || fail "cannot read $shoal_file"
    # The shell would run the lines before a syntax error, and leave out the rest.
    tr -d '\r' <"$shoal_file" | "$BASH" -O extglob -n || fail "$shoal_file is not a valid script"
    set -a -T
    if [ -n "$shoal_instance" ]; then trap 'WORKER_INSTANCE=$shoal_instance' DEBUG; fi
    source_apart "$shoal_file"
    trap - DEBUG
    set +a +T
  fi
  if [ -n "$shoal_instance" ]; then export WORKER_INSTANCE=$shoal_instance; fi
  if [ -n "$shoal_config" ]; then export RSS_CONF_DIR=$shoal_config; fi
}

source_apart() {
  # The file may use any of these names for itself.
  local root action role instance words config signal
  if grep -q $'\r' -- "$1"; then
    # Windows line ends would become part of the values.
    eval "$(tr -d '\r' <"$1")"
  else
    # shellcheck source=/dev/null
    . "$1"
  fi
}

# Prints the real path of a folder, which it makes if need be.
writable_folder() {
  if ! { mkdir -p -- "$2" 2>/dev/null && [ -w "$2" ]; }; then fail "cannot write to $1, $2"; fi
  (CDPATH='' cd -P -- "$2" && pwd)
}

command_line() {
  if [ -d /proc/self ]; then tr '\0' ' ' <"/proc/$1/cmdline"; else ps -ww -o args= -p "$1"; fi
} 2>/dev/null

# Pids are reused, so a pid is ours only while its command line names our own ready file.
is_ours() {
  case "$(command_line "$1")" in
    *" --ready-file $ready_file"*) return 0 ;;
    *) return 1 ;;
  esac
}

# A full disk has no block for a file, but a short symbolic link needs none.
record_pid() {
  rm -f -- "$pid_file"
  { echo "$1" >"$pid_file" || ln -sf -- "$1" "$pid_file"; } 2>/dev/null
}

running_pid() {
  local pid
  pid=$(readlink "$pid_file" || cat -- "$pid_file" 2>/dev/null)
  case $pid in '' | *[!0-9]*) return 1 ;; esac
  is_ours "$pid" && echo "$pid"
}

# Prints a live process's pid with the moment at which it began, which no later owner of the pid shares.
identity() {
  local stat fields began
  if [ -d /proc/self ]; then
    stat=$(cat "/proc/$1/stat") || return
    read -r -a fields <<<"${stat##*) }"
    [ "${fields[0]}" != Z ] && began="${fields[19]}-$(cut -c 1-8 /proc/sys/kernel/random/boot_id)"
  else
    began=$(LC_ALL=C TZ=UTC ps -o lstart= -p "$1" | tr -d ' ')
  fi
  [ -n "$began" ] && echo "$1-$began"
} 2>/dev/null

# A lock is a link to its holder's identity. One whose holder is gone is removed under a lock of its own, so that of
# two who find it, the later cannot remove what the earlier has put in its place.
take_lock() {
  local holder
  ln -sn -- "$(identity $$)" "$1" 2>/dev/null && return
  [ -L "$1" ] || [ -e "$1" ] || return
  holder=$(readlink "$1")
  if [ -n "$holder" ] && [ "$holder" = "$(identity "${holder%%-*}")" ]; then return 1; fi
  take_lock "$1.stale" || return
  if [ "$(readlink "$1")" = "$holder" ]; then rm -f -- "$1"; fi
  rm -f -- "$1.stale"
  ln -sn -- "$(identity $$)" "$1" 2>/dev/null
}

# Two starts at once would each take the other's pid file for their own.
lock_start() {
  if take_lock "$lock"; then
    trap 'rm -f -- "$lock"' EXIT
  else
    # If any other link can be made there, the lock was only held. If not, ln names the cause.
    ln -sfn -- probe "$lock.$$" || fail "cannot make $lock"
    rm -f -- "$lock.$$"
    fail "$label is being started by another process, which holds $lock"
  fi
}

heap_mebibytes() {
  local size pattern='^([1-9][0-9]*) ?([mMgG])([iI]?[bB])?$'
  size=${!1:-1g}
  [[ $size =~ $pattern ]] || fail "$1 is \"$size\": expected a size such as 512m or 2g"
  case ${BASH_REMATCH[2]} in
    g | G) echo $((BASH_REMATCH[1] * 1024)) ;;
    *) echo "${BASH_REMATCH[1]}" ;;
  esac
}

# SHOAL_NODE_DIR is where the host that runs start-all.sh has it.
need_node() {
  command -v node >/dev/null || PATH="$PATH${SHOAL_NODE_DIR:+:$SHOAL_NODE_DIR}"
  command -v node >/dev/null || fail "node is not on the PATH: add its folder in conf/rss-env.sh"
}

# Sets $shoal to the command that runs Shoal with this role's Node flags.
compose_command() {
  local heap node_options options_variable="${prefix}_NODE_OPTS"
  need_node
  heap=$(heap_mebibytes "${prefix}_MEMORY") || exit
  read -r -a node_options <<<"${!options_variable}"
  shoal=(node "--max-old-space-size=$heap" "${node_options[@]}" "$root/bin/shoal")
}

check() {
  compose_command
  "${shoal[@]}" config --role "$role" >/dev/null || exit 1
  echo "The settings of $label are good"
}

start() {
  local pid log_dir argument
  compose_command
  lock_start
  if pid=$(running_pid); then fail "$label is already running (pid $pid): stop it first"; fi
  local launch=("${shoal[@]}" "$role" --ready-file "$ready_file")
  rm -f -- "$ready_file"

  if [ -n "${RSS_NO_DAEMONIZE:-}" ]; then
    record_pid $$ || fail "cannot write $pid_file"
    rm -f -- "$lock"
    exec "${launch[@]}" "$@"
  fi

  log_dir=$(writable_folder RSS_LOG_DIR "${RSS_LOG_DIR:-$RSS_HOME/logs}") || exit
  local log="$log_dir/$name"
  local log_flags=(--log-file "$log.log")
  for argument in "$@"; do
    case $argument in --log-file | --log-file=*) log_flags=() ;; esac
  done
  # What a crash printed is worth keeping past the restart that follows it.
  if [ -s "$log.out" ]; then mv -f -- "$log.out" "$log.out.1"; fi
  # Job control gives it a process group of its own, which the terminal's signals do not reach.
  set -m
  "${launch[@]}" "${log_flags[@]}" "$@" </dev/null >"$log.out" 2>&1 &
  pid=$!
  set +m
  # No stop could find a daemon that has no pid file.
  record_pid "$pid" || { kill -TERM "$pid"; fail "cannot write $pid_file"; }
  await_ready "$pid" "$log"
}

await_ready() {
  local pid=$1 log=$2 told='' address http notice
  SECONDS=0
  until [ -e "$ready_file" ]; do
    if ! kill -0 "$pid" 2>/dev/null; then
      rm -f -- "$pid_file"
      tail -n 20 -- "$log.out" >&2
      fail "$label did not start; its logs are $log.*"
    fi
    if [ "$SECONDS" -ge 5 ] && [ -z "$told" ]; then
      told=yes
      local last
      last=$(last_log_line "$log")
      echo "Waiting for $label.${last:+ Its last log line: $last}" >&2
    fi
    [ "$SECONDS" -lt "$start_seconds" ] || fail "$label (pid $pid) is running, but not ready: $(last_log_line "$log")"
    sleep 0.1
  done
  # The file is empty for a moment after it is made, and on a full disk for good.
  [ -s "$ready_file" ] || sleep 1
  cat -- "$log.out" >&2
  read -r address http notice <"$ready_file"
  echo "Started $label (pid $pid)${address:+ at $address}, with ${http:+metrics at $http/metrics and }logs in $log.*"
  if [ -n "$notice" ]; then echo "The $label is $notice"; fi
}

last_log_line() {
  local file newest=/dev/null
  for file in "$1".*.log; do
    if [ "$newest" = /dev/null ] || [ "$file" -nt "$newest" ]; then newest=$file; fi
  done
  # An older file holds only what an earlier run logged.
  if ! [ "$pid_file" -nt "$newest" ]; then tail -n 1 -- "$newest" 2>/dev/null; fi
}

stop() {
  local pid
  if pid=$(running_pid); then
    kill "-$signal" "$pid" || fail "cannot signal $label (pid $pid)"
    # A frozen process would never see the request.
    kill -CONT "$pid" 2>/dev/null
    SECONDS=0
    while is_ours "$pid"; do
      [ "$SECONDS" -lt "$stop_seconds" ] || fail "$label (pid $pid) is still running after ${stop_seconds}s"
      sleep 0.1
    done
    echo "Stopped $label (pid $pid)"
  else
    echo "$label is not running"
  fi
  rm -f -- "$pid_file" "$ready_file"
}

status() {
  local pid
  if pid=$(running_pid); then
    echo "$label is running (pid $pid)"
  else
    echo "$label is not running"
    exit 3
  fi
}

# Each daemon's script reads rss-env.sh for itself, and must not inherit what that file made of a number of workers.
act_on_all() {
  local node
  node=$(load_environment >/dev/null && need_node && command -v node) || exit
  SHOAL_CALLER_ENV=$(NODE_OPTIONS='' "$node" --print 'JSON.stringify(process.env)') || exit
  export SHOAL_CALLER_ENV
  load_environment "${WORKER_INSTANCE:-}"
  exec "$node" "$root/bin/shoal" hosts "$action" "$@"
}

root=$(CDPATH='' cd -P -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd)
export RSS_HOME="${RSS_HOME:-$root}"
read_arguments "$@"
action=${words[0]:-}
role=${words[1]:-}
set -- "${words[@]:2}"
case "$action $role" in
  'start all' | 'stop all' | 'status all' | 'check all' | 'restart all') act_on_all "$@" ;;
  'start master' | 'stop master' | 'status master' | 'check master') instance=1 ;;
  'start worker' | 'stop worker' | 'status worker' | 'check worker') instance=${WORKER_INSTANCE:-} ;;
  *) fail "$usage" 2 ;;
esac
if [[ ${1:-} =~ ^[0-9]+$ ]]; then
  instance=$1
  shift
fi
signal=TERM
if [ "$action $role" = 'stop worker' ]; then
  case ${1:-} in
    --quick) signal=INT && shift ;;
    --for-good) signal=USR2 && shift ;;
  esac
  if [ "$signal" != TERM ] && [ $# -gt 0 ]; then
    fail "stop worker does not take \"$1\" there: it takes the instance, and then either --quick or --for-good" 2
  fi
fi
if [ "$action" != start ] && [ $# -gt 0 ]; then
  fail "$action $role does not take \"$1\": it finds the daemon by its instance, and by --config DIR" 2
fi
[ -n "$instance" ] || instance=$(load_environment >/dev/null && echo "${WORKER_INSTANCE:-1}") || exit
[[ $instance =~ ^[1-9][0-9]*$ ]] || fail "the instance is \"$instance\": expected a whole number from 1" 2
if [ "$role" = worker ]; then
  load_environment "$instance"
  prefix=RSS_WORKER
else
  load_environment 1
  prefix=RSS_MASTER
fi

name="shoal-$role-$instance"
label=$role
if [ "$instance" != 1 ]; then label="$role $instance"; fi
pid_dir=$(writable_folder RSS_PID_DIR "${RSS_PID_DIR:-$RSS_HOME/pids}") || exit
pid_file="$pid_dir/$name.pid"
ready_file="$pid_dir/$name.ready"
lock="$pid_dir/$name.lock"

case $action in
  start) start "$@" ;;
  stop) stop ;;
  status) status ;;
  check) check ;;
esac
