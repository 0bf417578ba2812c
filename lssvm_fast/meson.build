packages = [
  '_estimators', '_exact', '_io', '_kernels', '_linalg', '_machine', '_sparse', '_svm', '_tables', '_tuning', 'bench',
  'solvers',
]
left_out = ['_loops', '__pycache__']
foreach package : packages
  left_out += package / '__pycache__'
endforeach
install_subdir(
  '.',
  install_dir: py.get_install_dir() / 'lssvm_fast',
  strip_directory: true,
  exclude_files: ['meson.build', '_core.pyx'],
  exclude_directories: left_out,
  install_tag: 'python-runtime',
)

py.extension_module('_core', '_core.pyx', subdir: 'lssvm_fast', install: true)
subdir('_loops')
