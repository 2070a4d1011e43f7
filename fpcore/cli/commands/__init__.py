"""The commands. Each is a function whose parameters are its groups of options, and whose docstring is its help.

Each imports the library only once it runs, so that `--help` is instant.
"""
