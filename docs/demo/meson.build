demo = executable('mt-demo', 'demo.cpp', 'picture.cpp', dependencies: [mt_dep, miniz_dep])

test('demo', find_program('../../tests/docs/test_demo.py'), args: demo, suite: 'docs')
