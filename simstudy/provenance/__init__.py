"""Which code decides a result: the definitions that a function or an object reaches."""
