#!/usr/bin/env bash
# hopper.sh FOLDER [ranked|untuned]...
#
# Times every board beside its peers on an H100, and writes each report to FOLDER. The shapes are
# the board's ranked ones, or those of untuned.txt, which no row was chosen on.
set -euo pipefail
folder=${1:?name a folder for the reports}
shift
mkdir -p "$folder"

for set in ${@:-ranked untuned}; do
  for board in grouped-gemm dual-gemm gemm gemv mxfp4-mm; do
    shapes=()
    if [ "$set" = untuned ]; then
      mapfile -t shapes < <(sed -n "s/^$board /--shape=/p" "$(dirname "$0")/untuned.txt")
    fi
    fp4sub bench "$board" --gpu H100 --peers --json "${shapes[@]}" >"$folder/$set-$board.json"
  done
done
