"""What the API does, one job to a file. Only these and `api.py` join the stages."""
