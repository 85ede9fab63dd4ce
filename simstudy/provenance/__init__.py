"""This package finds the code that decides a result: what a function or an object reaches."""
