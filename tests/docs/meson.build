# Checks of the manual. Its examples and the demo are built in docs/.
test('blocks', find_program('check_blocks.py'), suite: 'docs')
test('block checker', find_program('test_check_blocks.py'), suite: 'docs')
test('links', find_program('check_links.py'), suite: 'docs')
test('link checker', find_program('test_check_links.py'), suite: 'docs')
test('operations', find_program('check_operations.py'), args: suite, env: {'MT_TEST_DEVICE': 'cpu'}, suite: 'docs')
test('operation checker', find_program('test_check_operations.py'), suite: 'docs')
