def pytest_make_parametrize_id(val, argname):
    """A file's bytes make a poor test name. Compressed ones hold the time, so that parallel workers would disagree."""
    return argname if isinstance(val, bytes) else None
