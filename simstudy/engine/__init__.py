"""The engine computes the estimates that a study lacks, and stores them.

The way in which the work is scheduled never changes a number.
"""
