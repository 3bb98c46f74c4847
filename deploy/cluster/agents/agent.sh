# shellcheck shell=sh
# What the two OCF resource agents share. Each sets `program` and defines `meta_data`, may redefine
# the three hooks below, and calls `run_agent`.
# shellcheck disable=SC2154

# shellcheck source=deploy/cluster/daemon.sh
. @scriptdir@/daemon.sh

# Code 6 would stop the resource on every node, so a fault of this node is 2 or 5.
OCF_SUCCESS=0 OCF_ERR_GENERIC=1 OCF_ERR_ARGS=2 OCF_ERR_UNIMPLEMENTED=3 OCF_ERR_INSTALLED=5
OCF_NOT_RUNNING=7

PATH=$PATH:/usr/sbin:/sbin
profile=${OCF_RESKEY_profile:-/etc/enq/enq.pfl}
user=${OCF_RESKEY_user:-enq}
patience_s=${OCF_RESKEY_patience:-$patience_s}
timeout_s=$((${OCF_RESKEY_CRM_meta_timeout:-30000} / 1000))
# The record's attributes go by Pacemaker's name for the node, which need not be the host's.
node=${OCF_RESKEY_CRM_meta_on_node:-}

validate_more() { :; }
monitor_more() { :; }
before_stop() { :; }

complain() {
    echo "ocf-exit-reason:$1" >&2
    return 1
}

# The parts of the metadata that the agents have in common.
meta_data_head() { # SUMMARY DESCRIPTION
    cat <<XML
<?xml version="1.0"?>
<!DOCTYPE resource-agent SYSTEM "ra-api-1.dtd">
<resource-agent name="$program" version="@version@">
<version>1.0</version>
<longdesc lang="en">$2</longdesc>
<shortdesc lang="en">$1</shortdesc>
<parameters>
XML
    parameter profile string /etc/enq/enq.pfl "The profile" \
        "The absolute path of the profile. Each enq instance has its own."
    parameter user string enq "The daemon's user" "The unprivileged user that runs the daemon."
    parameter patience integer 3 "Seconds to wait for an answer" \
        "A daemon that leaves the monitor without an answer for this many seconds is hung."
}

parameter() { # NAME TYPE DEFAULT SUMMARY DESCRIPTION
    cat <<XML
<parameter name="$1">
<longdesc lang="en">$5</longdesc>
<shortdesc lang="en">$4</shortdesc>
<content type="$2" default="$3"/>
</parameter>
XML
}

meta_data_tail() { # STOP_TIMEOUT [ACTION]
    cat <<XML
</parameters>
<actions>
<action name="start" timeout="60s"/>
<action name="stop" timeout="$1"/>
<action name="monitor" timeout="20s" interval="2s" depth="0"/>${2:-}
<action name="validate-all" timeout="20s"/>
<action name="meta-data" timeout="5s"/>
</actions>
</resource-agent>
XML
}

validate() {
    case $patience_s in
    0* | *[!0-9]*) complain "patience must be a number of seconds" || return $OCF_ERR_ARGS ;;
    esac
    case $profile in
    /*) ;;
    *) complain "profile must be an absolute path" || return $OCF_ERR_ARGS ;;
    esac
    daemon_is_installed || return $OCF_ERR_INSTALLED
    for tool in jq pidwait; do
        command -v $tool >/dev/null || complain "$tool is not installed" || return $OCF_ERR_INSTALLED
    done
    profile_is_valid && validate_more || return $OCF_ERR_ARGS
}

# Tells Pacemaker of the daemon's exit at once, where a monitor would take up to its interval.
# A stop removes the pid file first, and so calls the watch off.
watch_for_exit() {
    [ "$node" ] || return 0
    # shellcheck disable=SC2016
    setsid -f sh -c 'pid=$(cat "$1"); pidwait --pidfile "$1"
        [ "$(cat "$1")" = "$pid" ] && exec crm_resource --fail --resource "$2" --node "$3"' \
        enq-watch "$(pid_file)" "$OCF_RESOURCE_INSTANCE" "$node" </dev/null >/dev/null 2>&1
}

start() {
    validate || return
    daemon_start || return $OCF_ERR_GENERIC
    watch_for_exit
}

stop() {
    if daemon_pid >/dev/null; then before_stop; fi
    daemon_stop || return $OCF_ERR_GENERIC
}

is_probe() {
    [ "${OCF_RESKEY_CRM_meta_interval:-0}" = 0 ]
}

monitor() {
    daemon_pid >/dev/null
    case $? in
    0) ;;
    1)
        if is_probe || [ ! -e "$(pid_file)" ]; then return $OCF_NOT_RUNNING; fi
        complain "$program has crashed" || return $OCF_ERR_GENERIC
        ;;
    *) complain "cannot tell whether $program runs" || return $OCF_ERR_INSTALLED ;;
    esac
    ! daemon_is_hung || complain "$program does not answer" || return $OCF_ERR_GENERIC
    monitor_more || return $OCF_ERR_GENERIC
    return $OCF_SUCCESS
}

run_agent() {
    look_up_user
    case ${1:-} in
    start | stop | monitor) "$1" ;;
    validate-all) validate ;;
    meta-data) meta_data ;;
    *)
        echo "usage: $0 start|stop|monitor|validate-all|meta-data" >&2
        return $OCF_ERR_UNIMPLEMENTED
        ;;
    esac
}
