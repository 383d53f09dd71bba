"""Stands between a GoogleTest program, or CTest, and whatever started it, and follows its tests.

detect.c is preloaded into every process of a checked command. When it finds itself in one of
those two, it replaces the process with `python -m` this package. That runs the program as its
child, with relay.c preloaded, which makes the child wait for us between its tests.
"""
