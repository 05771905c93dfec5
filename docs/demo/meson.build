demo = executable('mt-demo', 'demo.cpp', 'picture.cpp', dependencies: [mt_dep, miniz_dep])
