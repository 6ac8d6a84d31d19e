"""The fuzzers' first inputs, made of tables that pylance writes and of the tests' own material.

`python -m seeds FOLDER` needs fuzz/ and tests/ on the path. Each module has a function for each of
its targets, which yields pairs of a name and an input.
"""
