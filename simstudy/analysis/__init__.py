"""The analysis turns stored estimates into measures and verdicts, and reads only the store."""
