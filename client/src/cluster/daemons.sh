# What `millrun cluster up` and `down` run on each host: sh -s -- DIR VERB [ARGUMENTS]
set -eu
own_umask=$(umask)
umask 077
mkdir -p -- "$1"
cd -- "$1"
dir=$(pwd -P)
verb=$2
shift 2

# Process ids are reused, so the process must also be this directory's binary in that role.
runs() {
    pid=$(cat "$1.pid" 2> /dev/null) || return 1
    case $(tr '\0' ' ' 2> /dev/null < "/proc/$pid/cmdline") in
        "$dir/millrun $1 "*) return 0 ;;
        *) return 1 ;;
    esac
}

# start ROLE READY [FLAGS]: returns once the daemon has logged READY.
start() {
    role=$1 ready=$2
    shift 2
    if runs "$role"; then return; fi
    if ! ./millrun --version > /dev/null; then
        echo "this millrun does not run on $(uname -sm)" >&2
        exit 1
    fi
    if [ -f "$role.log" ]; then mv "$role.log" "$role.log.old"; fi
    # Even an empty file is named, so that one that comes later can be reloaded.
    touch "$role.toml" "$role.log"
    (
        # Jobs' output is as readable as the account's other files.
        umask "$own_umask"
        MILLRUN_LOG=info exec setsid "$dir/millrun" "$role" --config "$role.toml" "$@"
    ) < /dev/null >> "$role.log" 2>&1 &
    started=$!
    echo $started > "$role.pid"
    tries=300
    until grep -q "$ready" "$role.log"; do
        tries=$((tries - 1))
        if [ $tries = 0 ] || ! kill -0 $started 2> /dev/null; then
            kill -KILL $started 2> /dev/null || true
            echo "the $role did not start. Its log, $dir/$role.log, ends:" >&2
            tail -n 5 "$role.log" >&2
            exit 1
        fi
        sleep 0.1
    done
}

stop() {
    if runs "$1"; then kill -INT "$pid"; fi
    tries=300
    while runs "$1"; do
        tries=$((tries - 1))
        if [ $tries -le 0 ]; then kill -KILL "$pid"; fi
        sleep 0.1
    done
    rm -f "$1.pid"
}

case $verb in
    # Prints `stale` unless the binary of hash $1 is here, or another is in use.
    check)
        runs tasktracker || [ "$(cat millrun.hash 2> /dev/null)" = "$1" ] || echo stale
        ;;
    # Prints the address and the secret. By default, the address is the one that ssh came to.
    jobtracker)
        host=$(echo "${SSH_CONNECTION:-}" | cut -d ' ' -f 3)
        case $host in *:*) host="[$host]" ;; esac
        case $1 in *:*) listen=$1 ;; *) listen=$host:$1 ;; esac
        start jobtracker "listening on" --dir "$dir/jobtracker" --listen "$listen"
        sed -e "s/^0\.0\.0\.0:/$host:/" -e "s/^\[::\]:/$host:/" jobtracker/address
        cat jobtracker/secret
        ;;
    tasktracker)
        start tasktracker "joined the JobTracker" --secret-file "$dir/secret" "$@"
        ;;
    stop)
        stop tasktracker
        stop jobtracker
        ;;
esac
