"""Stands between a GoogleTest program, or CTest, and whatever started it, and follows its tests.

preloads/detect.c is in every process of a checked command. When it finds itself in one of
those two, it replaces the process with a Python that runs main.py. That runs the program as its
child, with preloads/relay.c in it, which makes the child wait for us between its tests.
"""
