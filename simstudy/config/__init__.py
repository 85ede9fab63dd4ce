"""This package reads and checks a config, and turns it into a `Study`.

It runs no study and writes no file. Start at `reader.py`, which calls the other modules in turn.
"""
