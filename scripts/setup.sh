# shellcheck shell=bash disable=SC2034
# Sourced by the other scripts: the Debian 12 packages that each needs, and how to get them.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# LLVM's static libraries link zlib and zstd. alsa-utils brings the speech recordings.
build_packages=(
  g++ cmake ninja-build pkg-config ccache mold
  llvm-19-dev zlib1g-dev libzstd-dev libabsl-dev libtbb-dev libzip-dev
  catch2 nlohmann-json3-dev libbenchmark-dev libboost-context-dev libsndfile1-dev alsa-utils
  libdlpack-dev libpcre2-dev libboost-graph-dev python3
)
test_packages=(
  clang-19 sox libopenblas0 python3-venv python3-dev libopenmpi-dev openmpi-bin procps
  qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
)
deb_packages=(dpkg-dev file)
lint_packages=(git clang-19 clang-format-19 clang-tidy-19 libclang-19-dev shellcheck python3-venv)

# Installs those of the given packages that are missing.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "There is no apt-get here; assuming that the equivalents of these are installed: $*" >&2
    return
  fi
  local package missing=()
  for package in "$@"; do
    dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null |
      grep -qx installed || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "There is no sudo here. As root, run: apt-get install ${missing[*]}" >&2
      return 1
    fi
    apt=(sudo "${apt[@]}")
  fi
  echo "Installing ${missing[*]}" >&2
  "${apt[@]}" update >&2
  "${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >&2
}

# Runs `pip install` in build/venv, which it makes if need be.
pip_install() {
  [[ -d $root/build/venv ]] || python3 -m venv "$root/build/venv"
  "$root/build/venv/bin/pip" install --quiet --disable-pip-version-check "$@"
}

configure() { cmake -S "$root" --preset default --log-level=WARNING >/dev/null; }

# Builds the given target in build/. Ninja's default of two more jobs than cores only costs memory.
build() {
  [[ -f $root/build/build.ninja ]] || configure
  cmake --build "$root/build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "$1" >&2
}
