cordon_test_program(stand-in-supervisor tests LINK cordon_base)
