install_subdir(
  '.',
  install_dir: py.get_install_dir() / 'lssvm_fast',
  strip_directory: true,
  exclude_files: ['meson.build', '_core.pyx'],
  exclude_directories: [
    '_loops', '__pycache__', '_estimators/__pycache__', '_kernels/__pycache__', 'bench/__pycache__',
    'solvers/__pycache__', '_io/__pycache__', '_sparse/__pycache__', '_tuning/__pycache__',
  ],
  install_tag: 'python-runtime',
)
py.install_sources('_loops/__init__.py', subdir: 'lssvm_fast/_loops')

headers = include_directories('_loops')
py.extension_module(
  '_core', '_core.pyx',
  dependencies: [openmp, numpy], include_directories: headers, subdir: 'lssvm_fast', install: true,
)
subdir('_loops')
