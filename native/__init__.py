"""How the package is compiled, and the C of its scan. Start with `compiling.py`."""
