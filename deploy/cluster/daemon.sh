# shellcheck shell=sh
# Starts, stops and questions one enq daemon, for the resource agents and for enq-service.
#
# The caller sets `program` (enqserver or enqreplicator), `profile`, `user` and `timeout_s`, and
# defines `complain MESSAGE`. It may set `node`, the name that the daemon is to go by. A daemon is
# known by its user and its command line. Its pid file tells a crash from a stop, but no signal is
# ever sent on the file's word.
# shellcheck disable=SC2034,SC2154,SC2119,SC2120

bindir=@bindir@
patience_s=3 # A daemon that does not answer in this time is hung.

# Call it first. `uid` stays empty if there is no such user, or its directory service is down.
look_up_user() {
    groups=$(timeout -s KILL 4 id -G "$user" 2>/dev/null | tr ' ' ,)
    uid=$([ -z "$groups" ] || timeout -s KILL 4 id -u "$user" 2>/dev/null)
    is_root=$([ "$(id -u)" != 0 ] || echo yes)
}

pid_file() {
    echo "${ENQ_RUN_DIR:-/run/enq}/$program$(printf %s "$profile" | tr / -).pid"
}

# Prints the pid. Returns 1 if the daemon does not run, and more if that is unknown. It may run
# though its user cannot be looked up, and then the command line alone must do.
daemon_pid() {
    pgrep --oldest ${uid:+--euid "$uid"} --full --exact "$(printf %s "$bindir/$program pf=$profile" |
        sed 's/[].[^$*+?(){}|\\]/\\&/g')( enq/hostname=.*)?"
}

# A zombie has released its sockets and its state directory once its last thread is gone.
has_exited() {
    ! grep -qs '^State:.[^Z]' /proc/"$1"/task/*/status
}

# Repeats a command until it succeeds, for at most SECONDS and a bit.
within() {
    within_end=$(($(uptime_s) + $1))
    shift
    until "$@"; do
        [ "$(uptime_s)" -le "$within_end" ] || return 1
        sleep 0.02
    done
}

uptime_s() {
    IFS=. read -r seconds _ </proc/uptime
    echo "$seconds"
}

# Replaces this shell with a command that runs as the daemon's user.
become_user() {
    [ "$is_root" ] || exec "$@"
    [ "$uid" ] || { echo "cannot look up the user $user" >&2 && exit 2; }
    exec setpriv --reuid "$uid" --regid "${groups%%,*}" --groups "$groups" --no-new-privs \
        --reset-env env PATH="$PATH" "$@"
}

# ctl SECONDS ARGUMENT...
ctl() (
    seconds=$1
    shift
    become_user timeout -s KILL $((seconds + 2)) \
        "$bindir/enqctl" "pf=$profile" --timeout "$seconds" "$@"
)

# Sets `listen`, `replication`, `arbiter` and `instance` from the profile, or else `problem`.
read_settings() {
    [ -z "${listen:-}" ] || return 0
    problem=$(ctl 5 config enq/listen enq/replication enq/arbiter SAPSYSTEM 2>&1) || return 2
    { read -r listen && read -r replication && read -r arbiter && read -r instance; } <<TEXT
$(printf '%s\n' "$problem" | tail -n 4)
TEXT
}

# Runs enqctl against the server on this host alone.
ctl_here() {
    read_settings || return
    case $listen in
    0.0.0.0 | ::) address=127.0.0.1 ;;
    *:*) address="[$listen]" ;;
    *) address=$listen ;;
    esac
    ctl "$patience_s" -H "$address" "$@"
}

# Returns the status of `enqctl status`: 0 or 1 if the daemon answers.
daemon_status() {
    case $program in
    enqserver) ctl_here "$@" status ;;
    enqreplicator) ctl "$patience_s" "$@" status --replica ;;
    esac
}

is_silence() {
    [ "$1" = 3 ] || [ "$1" = 137 ]
}

# A daemon that cannot be asked, say after a slip in its profile, is not hung: a restart would
# only turn the slip into an outage.
daemon_is_hung() {
    daemon_status >/dev/null
    is_silence $?
}

daemon_is_installed() {
    for file in "$bindir/$program" "$bindir/enqctl"; do
        [ -x "$file" ] || complain "$file is not installed" || return
    done
    [ "$uid" ] || complain "there is no user $user, or it cannot be looked up" || return
    [ -f "$profile" ] || complain "there is no profile $profile"
}

profile_is_valid() {
    read_settings || complain "$problem"
}

has_answered_or_exited() {
    daemon_status >/dev/null 2>&1
    [ $? -le 1 ] || has_exited "$1"
}

# Prints the pid. What the daemon writes to its standard error goes to syslog.
launch() {
    {
        cd / || return
        # shellcheck disable=SC2016
        (become_user setsid sh -c 'echo $$ >&3; exec "$@" 3>&-' sh \
            "$bindir/$program" "pf=$profile" ${node:+"enq/hostname=$node"}) \
            </dev/null 2>&1 | setsid logger --tag "$program" --priority daemon.info 3>&- &
    } 3>&1 >/dev/null 2>&1
}

# Returns once the daemon answers. A server need not serve yet: it may be waiting for its replica.
daemon_start() {
    pid=$(daemon_pid) || pid=$(launch | head -n 1)
    within $((timeout_s * 2 / 3)) has_answered_or_exited "$pid" ||
        complain "$program does not answer" || return
    ! has_exited "$pid" || complain "$program exited at its start; its log says why" || return
    mkdir -p "$(dirname "$(pid_file)")" && echo "$pid" >"$(pid_file)"
}

# A third of the time goes to saving the table; a daemon that takes longer is killed.
end_process() {
    kill -TERM "$1"
    kill -CONT "$1" 2>/dev/null
    within $((timeout_s / 3)) has_exited "$1" && return
    echo "$program did not stop in $((timeout_s / 3)) s; killing it" >&2
    kill -KILL "$1"
    within $((timeout_s / 6)) has_exited "$1" || complain "$program outlives SIGKILL"
}

# Succeeds only once no such process is left.
daemon_stop() {
    rm -f "$(pid_file)"
    while :; do
        pid=$(daemon_pid)
        case $? in
        0) end_process "$pid" || return ;;
        1) return 0 ;;
        *) complain "cannot tell whether $program runs" || return ;;
        esac
    done
}
