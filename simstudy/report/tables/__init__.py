"""This package lays out tables, and writes them in each format.

`layout.py` fills a `TextTable` from a study's measures. `terminal.py`, `markdown.py`, `latex.py`,
`html.py` and `csv.py` each write any `TextTable`.
"""
