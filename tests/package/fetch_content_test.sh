#!/usr/bin/env bash
# Pulls the last commit into a user's project with FetchContent. `run` builds all of it again, so the default
# tests only `configure`, and tools/matrix does the rest.
#
#   fetch_content_test.sh configure|run [cmake flags]
set -euo pipefail
source=$(realpath "$(dirname "$0")/../..")
depth=$1
shift
if [[ ! -e $source/.git ]]; then
  echo "skipped: this is not a git checkout" && exit 77
fi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cp -r "$source/tests/package/consumer" "$scratch"
cmake -S "$scratch/consumer" -B "$scratch/build" -DFUSEBENCH_URL="file://$source" \
  -DFUSEBENCH_COMMIT="$(git -C "$source" rev-parse HEAD)" "$@"
[[ $depth == configure ]] || cmake --build "$scratch/build" --target main_job --parallel "$(nproc)"
