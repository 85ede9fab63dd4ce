"""This package presents findings in the terminal, as tables and figures, and as a page.

Its functions return text, bytes or figures, and write no file. Start at `terminal.py` for what a
run prints, and at `outputs.py` for the rest.
"""
