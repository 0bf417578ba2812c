modules = {
  '': ['cg', 'flr', 'flr_gram', 'flr_small', 'platt', 'smo', 'smo_cache', 'smo_paper', 'smo_warm_start'],
  'runtime': [
    'arrays', 'columns', 'ldl', 'loop', 'lssvm_fast_threads', 'moments', 'pool', 'rows', 'scans', 'signals',
    'stretches', 'votes',
  ],
  'tiles': [
    'batches', 'cholesky', 'dispatch', 'gradient', 'gram', 'kernel', 'linear', 'matrices', 'neighbours', 'operators',
    'panels', 'points', 'sparse_factor', 'substitution', 'sweeps',
  ],
}
headers = include_directories('runtime', 'tiles')
foreach folder, names : modules
  destination = 'lssvm_fast/_loops' / folder
  py.install_sources('.' / folder / '__init__.py', subdir: destination)
  foreach name : names
    py.extension_module(
      name, '.' / folder / name + '.pyx',
      dependencies: [dependency('threads'), numpy], include_directories: headers, subdir: destination, install: true,
    )
  endforeach
endforeach

# vector_code.pyx is built once for each instruction set and precision. dispatch.pyx imports the pair that the CPU runs.
instruction_sets = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  instruction_sets += {
    'avx2': ['-mavx2', '-mfma'],
    'avx512': ['-mavx512f', '-mavx512dq', '-mavx512vl', '-mavx512bw', '-mfma', '-mprefer-vector-width=512'],
  }
endif
foreach instruction_set, flags : instruction_sets
  foreach bits : ['32', '64']
    name = 'vector_code_@0@_@1@'.format(instruction_set, bits)
    py.extension_module(
      name, 'tiles/vector_code.pyx',
      cython_args: ['--module-name', 'lssvm_fast._loops.tiles.' + name],
      c_args: flags + ['-DREAL_BITS=' + bits],
      include_directories: headers, subdir: 'lssvm_fast/_loops/tiles', install: true,
    )
  endforeach
endforeach
