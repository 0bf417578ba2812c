project(
  'lssvm_fast', 'c', 'cython',
  meson_version: '>=1.3',
  default_options: ['buildtype=release', 'c_std=gnu11'],
)

py = import('python').find_installation(pure: false)
cc = meson.get_compiler('c')
numpy = declare_dependency(
  compile_args: [
    '-I' + run_command(py, '-c', 'import numpy; print(numpy.get_include())', check: true).stdout().strip(),
    '-DNPY_NO_DEPRECATED_API=NPY_1_7_API_VERSION',
  ],
)

# Never -ffast-math: the rounding in exp and the error bounds rely on IEEE arithmetic.
add_project_arguments(
  cc.get_supported_arguments('-fno-math-errno', '-fno-trapping-math', '-ffp-contract=fast'),
  language: 'c',
)
add_project_arguments(
  '-I', meson.project_source_root(),
  '-Xlanguage_level=3,wraparound=False,cdivision=True,initializedcheck=False,auto_pickle=False',
  '-Xboundscheck=' + (get_option('boundscheck') ? 'True' : 'False'),
  language: 'cython',
)

subdir('lssvm_fast')
