"""Python compiled to machine code ahead of its use.

Numba compiles a module once, in a child process (`compiler`, `language`). From then on the
cached object code is only linked and called (`library`, `structs`): no Numba is imported.
"""
