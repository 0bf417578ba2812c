foreach name : ['runtime', 'points', 'operators', 'panels', 'cholesky', 'kernel', 'cg', 'gram', 'flr', 'cache', 'smo', 'warm_start', 'scans']
  py.extension_module(
    name, name + '.pyx',
    dependencies: [openmp, dependency('threads'), numpy], include_directories: headers, subdir: 'lssvm_fast/_loops', install: true,
  )
endforeach

# tiles.pyx is built once for each instruction set and precision. runtime.pyx imports the pair that the CPU runs.
instruction_sets = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  instruction_sets += {
    'avx2': ['-mavx2', '-mfma'],
    'avx512': ['-mavx512f', '-mavx512dq', '-mavx512vl', '-mavx512bw', '-mfma', '-mprefer-vector-width=512'],
  }
endif
foreach instruction_set, flags : instruction_sets
  foreach bits : ['32', '64']
    name = 'tiles_@0@_@1@'.format(instruction_set, bits)
    py.extension_module(
      name, 'tiles.pyx',
      cython_args: ['--module-name', 'lssvm_fast._loops.' + name],
      c_args: flags + ['-DREAL_BITS=' + bits],
      include_directories: headers, subdir: 'lssvm_fast/_loops', install: true,
    )
  endforeach
endforeach
