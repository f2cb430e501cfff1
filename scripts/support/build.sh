# shellcheck shell=bash
# What the scripts share: where things are, and how to install packages and build.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

# shellcheck disable=SC2034  # used by the scripts that source this file
{
  build=$(realpath -m "${CUELBO_BUILD_DIR:-$root/build}")
  library_packages=(g++ cmake ninja-build libeigen3-dev liblbfgspp-dev libboost-dev libcli11-dev
    nlohmann-json3-dev libfmt-dev libcsv-dev zlib1g-dev libhowardhinnant-date-dev libjs-chart.js)
  test_packages=("${library_packages[@]}" libgtest-dev libgmock-dev libbenchmark-dev libopenmpi-dev
    openmpi-bin)
}

say() { echo "==> $*" >&2; }

fail() {
  echo "error: $*" >&2
  exit 1
}

# Runs a command, showing its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) && return
  echo "$output" >&2
  fail "this failed: $*"
}

install_missing() {
  if ! command -v apt-get >/dev/null; then
    say "This system has no apt-get, so nothing is installed for you."
    say "If a step fails, install its equivalents of these Debian packages: $*"
    return
  fi
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status} ' "$package" 2>/dev/null) =~ (^| )installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "first run this as root: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  say "Installing ${missing[*]}"
  # One unreachable repository should not stop an installation from the others.
  "${as_root[@]}" apt-get update -qq >&2 || say "Some package lists could not be updated."
  quietly "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y --no-install-recommends "${missing[@]}"
}

# One job per core, as far as memory allows: the largest files take over 1 GiB to compile.
job_count() {
  if [[ -n ${CMAKE_BUILD_PARALLEL_LEVEL:-} ]]; then
    echo "$CMAKE_BUILD_PARALLEL_LEVEL"
    return
  fi
  local mebibytes limit jobs cores
  mebibytes=$(awk '/^MemAvailable:/ { print int($2 / 1024) }' /proc/meminfo)
  limit=$(cat /sys/fs/cgroup/memory.max 2>/dev/null || true)
  if [[ $limit =~ ^[0-9]+$ ]] && ((limit >> 20 < mebibytes)); then mebibytes=$((limit >> 20)); fi
  jobs=$((mebibytes / 1536))
  cores=$(nproc)
  echo $((jobs < 1 ? 1 : jobs < cores ? jobs : cores))
}

# configure SOURCE BUILD [CMAKE_ARGUMENT...]
configure() {
  # Unlike -G, the variable leaves an existing build folder with the generator it has.
  if command -v ninja >/dev/null; then export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}; fi
  quietly cmake -S "$1" -B "$2" "${@:3}"
}

# compile BUILD [CMAKE_ARGUMENT...]: shows each tenth of the way, or the whole log on failure.
compile() {
  local log=$1/build.log line shown=0 tenths
  cmake --build "$1" --parallel "$(job_count)" "${@:2}" 2>&1 | tee "$log" | while read -r line; do
    [[ $line =~ ^\[([0-9]+)/([0-9]{2,})\] ]] || continue
    tenths=$((10 * BASH_REMATCH[1] / BASH_REMATCH[2]))
    if ((tenths > shown)); then
      shown=$tenths
      echo "    ${BASH_REMATCH[1]} of ${BASH_REMATCH[2]} steps" >&2
    fi
  done && return
  grep -vE '^\[[0-9]+/[0-9]+\] ' "$log" >&2
  fail "the build failed; its log is $log"
}

# Lets other builds of this checkout reuse the main one's objects.
use_compiler_cache() {
  export CMAKE_CXX_COMPILER_LAUNCHER=ccache CMAKE_CUDA_COMPILER_LAUNCHER=ccache
  export CCACHE_DIR=${CCACHE_DIR:-$build/ccache} CCACHE_BASEDIR=$root CCACHE_DEPEND=1
}

built_with_cuda() { cmake -N -L "$1" | grep -iE '^CUELBO_CUDA:BOOL=(on|true|yes|y|1)$' >/dev/null; }

# Puts an environment with the pinned Python packages first on the path.
use_python_tools() {
  local pins=$root/scripts/support/requirements.txt venv=$build/venv
  export PATH=$venv/bin:$PATH
  cmp -s "$pins" "$venv/installed.txt" && return
  say "Installing Python packages in $venv"
  rm -rf "$venv"
  python3 -c 'import ensurepip, os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")' \
    2>/dev/null || install_missing python3-venv python3-dev
  quietly python3 -m venv "$venv"
  quietly "$venv/bin/pip" install --no-compile --requirement "$pins"
  cp "$pins" "$venv/installed.txt"
}
