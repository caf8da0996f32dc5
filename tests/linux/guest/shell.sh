#!/usr/bin/env bash
# Runs the scripts that the host sends, all in this one shell. Each ends with a NUL, and so does each
# part of its answer: the output, the errors, the exit status, and the guest's time.
export PATH=/usr/local/bin:/usr/sbin:/usr/bin

exec 3<>/dev/vport0p1
while IFS= read -r -d '' script <&3; do
    eval "$script" >&3 2>/run/errors </dev/null 3>&-
    status=$?
    IFS= read -r -d '' errors </run/errors
    printf '\0%s\0%d\0%s\0' "$errors" "$status" "$EPOCHREALTIME" >&3
done
