"""The report shows the findings as people read them.

Each function returns text or bytes, and writes nothing.
"""
