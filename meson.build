project(
  'lssvm_fast', 'c', 'cython',
  meson_version: '>=1.3',
  default_options: ['buildtype=release', 'c_std=gnu11'],
)

cc = meson.get_compiler('c')
if not cc.compiles('typedef float vec __attribute__((vector_size(16))); vec twice(vec a) { return a + a; }')
  error('lssvm_fast needs GCC or Clang, and MSVC will not do: on Windows, install MinGW-w64 GCC and set CC=gcc.')
endif

py = import('python').find_installation(pure: false)
numpy = declare_dependency(
  compile_args: [
    '-I' + run_command(py, '-c', 'import numpy; print(numpy.get_include())', check: true).stdout().strip(),
    '-DNPY_NO_DEPRECATED_API=NPY_1_7_API_VERSION',
  ],
)

# From 1.18 on, SciPy can be built with 64-bit BLAS integers, and names their type.
scipy_version = run_command(py, '-c', 'import scipy; print(scipy.__version__)', check: true).stdout().strip()
blas_int = 'ctypedef int blas_int'
if scipy_version.version_compare('>=1.18')
  blas_int = 'from scipy.linalg.cython_blas cimport blas_int'
endif
configure_file(
  input: 'lssvm_fast/_loops/runtime/blas_integer.pxd.in', output: 'blas_integer.pxd', configuration: {'BLAS_INT': blas_int},
)

# Never -ffast-math: the rounding in exp and the error bounds rely on IEEE arithmetic.
add_project_arguments(
  cc.get_supported_arguments('-fno-math-errno', '-fno-trapping-math', '-ffp-contract=fast'),
  language: 'c',
)
if host_machine.system() == 'windows' and cc.get_id() == 'gcc'
  # GCC does not align the Windows stack for AVX. Linked statically, the wheel needs none of MinGW's DLLs.
  unaligned = cc.get_supported_arguments('-Wa,-muse-unaligned-vector-move')
  assert(unaligned.length() == 1, 'lssvm_fast needs a MinGW-w64 with binutils 2.38 or later.')
  add_project_arguments(unaligned, language: 'c')
  add_project_link_arguments('-static', language: 'c')
endif
add_project_arguments(
  '-I', meson.project_source_root(),
  '-I', meson.project_build_root(),
  '-Xlanguage_level=3,wraparound=False,cdivision=True,initializedcheck=False,auto_pickle=False',
  '-Xboundscheck=' + (get_option('boundscheck') ? 'True' : 'False'),
  language: 'cython',
)

subdir('lssvm_fast')
