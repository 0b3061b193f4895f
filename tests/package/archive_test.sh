#!/usr/bin/env bash
# Unpacks the CPack archive far from the checkout, and uses it as a user would.
#
#   archive_test.sh BUILD_FOLDER [cmake flags for the user's projects]
set -euo pipefail
source=$(realpath "$(dirname "$0")/../..")
build=$1
shift
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
cd "$scratch"

cpack --config "$build/CPackConfig.cmake" -B "$scratch"
mkdir "moved here"
tar -xf fusebench-*.tar.gz -C "moved here" --strip-components=1
prefix="$scratch/moved here"

if ldd "$prefix"/bin/* "$prefix"/lib/*.so | grep -F "$build/"; then
  echo "the archive still needs the build folder" && exit 1
fi
if ldd "$prefix"/bin/bench_* | grep torch; then
  echo "a program that should not links libtorch" && exit 1
fi

build_project() {
  local name=$1
  cp -r "$source/$2" "$name"
  shift 2
  cmake -S "$name" -B "$name/build" -DCMAKE_PREFIX_PATH="$prefix" "$@"
  cmake --build "$name/build"
}

build_project consumer tests/package/consumer "$@"
cmake --build consumer/build --target main_job

build_project plugin examples/plugin "$@"
plugin=(plugin/build/*.so)
"$prefix/bin/bench_all" --benchmark_list_tests --shapes=ragged | sort >built-in
"$prefix/bin/bench_all" --benchmark_list_tests --shapes=ragged --plugin="${plugin[0]}" | sort >all
added=$(comm -13 built-in all | paste -sd '|')
"$prefix/bin/bench_all" --shapes=ragged --plugin="${plugin[0]}" --benchmark_min_time=0.05 --benchmark_filter="^($added)\$"

if [[ -d $prefix/lib/fusebench/python ]]; then
  cp "$source/examples/problems/hardtanh.py" "$source/examples/candidates/in_place.py" .
  "$prefix/bin/bench_all" --problem=hardtanh.py --candidate=in_place.py --benchmark_list_tests
fi
