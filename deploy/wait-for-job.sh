#!/bin/sh
# Waits for a Job in kubectl's current namespace. Exits with 0 once it is complete, and with 1 as soon as it has failed.
# `kubectl wait` watches for one condition only, so it would sit out its timeout on the other.
set -eu

if [ $# -ne 1 ]; then
    echo "usage: $0 JOB" >&2
    exit 2
fi

while :; do
    conditions=$(kubectl get "job/$1" \
        -o jsonpath='{range .status.conditions[?(@.status=="True")]}{.type}: {.message}{"\n"}{end}') || exit 2
    # FailureTarget comes first: Failed waits until the Job's other pods have gone.
    if failure=$(printf '%s\n' "$conditions" | grep -E -m 1 '^(FailureTarget|Failed):'); then
        echo "job/$1 failed:${failure#*:}" >&2
        exit 1
    fi
    if printf '%s\n' "$conditions" | grep -q '^Complete:'; then
        exit 0
    fi
    sleep 2
done
