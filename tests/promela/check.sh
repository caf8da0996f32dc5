#!/bin/sh
# check.sh MODEL holds|fails [-DMACRO...]: searches the whole model, and expects that verdict.
set -eu

model=$(cd "$(dirname "$0")" && pwd)/$1.pml
expected=$2
shift 2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

spin "$@" -a "$model"
cc -O1 -w -DSAFETY -DNOREDUCE -DMEMLIM=4096 -o pan pan.c
./pan -n -w23 -m100000 >verdict || true
grep -E 'assertion violated|errors:|states, stored|Search not completed' verdict

case $expected in
holds) grep -q 'errors: 0' verdict && ! grep -qE 'Search not completed|too small' verdict ;;
fails) grep -q 'assertion violated' verdict ;;
*) exit 2 ;;
esac
