# Steps that windows.sh and arm.sh share. Each sets `name` first, and works in build/$name.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$root/build/$name
tools=$work/tools/bin
python=$root/cross/$name-python
python_version=3.11

# Debian's packages. Only root can install them, so anyone else is told which.
require_packages() {
  local missing=()
  for package in "$@"; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  if [ "$(id -u)" -ne 0 ] || ! command -v apt-get >/dev/null; then
    echo "This needs Debian or Ubuntu, and: sudo apt-get install ${missing[*]}" >&2
    exit 1
  fi
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# The other system's Python, from conda-forge. The argument is conda's name for that system.
install_python() {
  [ ! -d "$work/python" ] || return 0
  if ! command -v micromamba >/dev/null; then
    echo "This needs micromamba, to fetch a Python for $1: https://mamba.readthedocs.io" >&2
    exit 1
  fi
  micromamba create -y -q -p "$work/python" --platform "$1" --override-channels -c conda-forge "python=$python_version"
}

# This system's build tools. Cython reads NumPy's and SciPy's declarations from here.
install_tools() {
  [ -d "$work/tools" ] || "${PYTHON:-python3}" -m venv "$work/tools"
  "$tools/pip" install -q meson-python ninja Cython numpy scipy uv
}

# Into the other Python: the package's dependencies, and the arguments after the first, which is uv's name for the system.
# pip would choose dependencies for the system that it runs on.
install_requirements() {
  "$tools/uv" pip install -q --system-certs --python "$tools/python" --target "$site_packages" --only-binary :all: \
    --python-version $python_version --python-platform "$1" -r "$root/pyproject.toml" "${@:2}"
}

# Build the wheel for this platform tag, and install it in the other Python.
install_wheel() {
  rm -rf "$work/wheel"
  PATH=$tools:$root/cross:$PATH _PYTHON_HOST_PLATFORM=$1 "$tools/pip" wheel -q --no-deps --no-build-isolation \
    -Cbuild-dir="$work/meson" -Csetup-args=--cross-file="$root/cross/$name.ini" -w "$work/wheel" "$root"
  ls "$work"/wheel/*.whl
  "$python" -m pip install -q --no-index --no-deps --force-reinstall --root-user-action=ignore "$work"/wheel/*.whl
}

# Outside the checkout's root, so that the wheel is imported, and not the source.
run_python() {
  (cd "$work" && "$python" "$@")
}

run_tests() {
  run_python -c 'import lssvm_fast; lssvm_fast.show_config()'
  run_python -m pytest -q -p no:cacheprovider "${@/#tests/$root/tests}"
}
