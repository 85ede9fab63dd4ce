"""This package has what `simstudy.NAME` does, with one job to a file.

Only this package joins the stages.
"""
