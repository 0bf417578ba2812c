#!/usr/bin/env bash
# Build an aarch64 wheel, and test its solvers and kernels under QEMU. Arguments go to pytest, in place of those tests.
name=arm
source "$(dirname "$0")/common.sh"
site_packages=$work/python/lib/python$python_version/site-packages

require_packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
install_python linux-aarch64
install_tools
install_requirements aarch64-manylinux_2_28 pytest hypothesis pip
install_wheel linux-aarch64

for build in "$site_packages"/lssvm_fast/_loops/tiles/vector_code_*.so; do
  count=$(aarch64-linux-gnu-objdump -d "$build" | grep -cE 'fmla\s+v[0-9]+\.(4s|2d)') || true
  echo "$(basename "$build"): $count fused multiply-adds on NEON vectors"
  [ "$count" -gt 0 ]
done

if [ $# -gt 0 ]; then
  run_tests "$@"
else
  # QEMU's arithmetic is some hundred times slower, so the tests on thousands of rows are left out.
  run_tests tests/test_{cg,flr,smo,kernels,linalg,lssvmlab}.py -k 'not block_sizes' \
    tests/test_sparse_factor.py::test_it_is_vecchias_approximation \
    tests/test_svm.py::test_{gives_libsvms_model,votes_follow_scikit_learn}
fi
