#!/usr/bin/env bash
# Build a win_amd64 wheel with MinGW-w64, and test it under Wine. Arguments go to pytest, in place of the whole suite,
# and shorten the bench.
name=windows
source "$(dirname "$0")/common.sh"
site_packages=$work/python/Lib/site-packages

require_packages gcc-mingw-w64-x86-64-win32 wine wine64
install_python win-64
install_tools
install_requirements x86_64-pc-windows-msvc --extra test pip
install_wheel win_amd64

cp "$root/cross/wine_repairs.py" "$site_packages/sitecustomize.py"
# Wine 8 lacks the DLL from which polars asks for random numbers. This one hands the call to an older function.
echo 'EXPORTS ProcessPrng = advapi32.SystemFunction036' >"$work/random.def"
x86_64-w64-mingw32-gcc -shared -o "$work/python/bcryptprimitives.dll" "$work/random.def"

if [ $# -gt 0 ]; then
  run_tests "$@"
  run_python -m lssvm_fast.bench --rows 300
else
  run_tests tests
  run_python -m lssvm_fast.bench
fi
