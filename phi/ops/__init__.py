"""The built-in ops: their signatures, validation and docstrings. They know no kernel."""
