"""Catches what decoders log about a file, which would print its text raw on the terminal."""

import contextlib
import logging
import warnings
from collections.abc import Iterator


@contextlib.contextmanager
def complaints_of(logger_name: str) -> Iterator[list[logging.LogRecord]]:
    """Hold a logger's records back, and give each as a warning if nothing is raised."""
    logger = logging.getLogger(logger_name)
    records: list[logging.LogRecord] = []

    def hold(record: logging.LogRecord) -> bool:
        records.append(record)
        return False

    logger.addFilter(hold)
    try:
        yield records
    finally:
        logger.removeFilter(hold)
    for record in records:
        warnings.warn(record.getMessage(), stacklevel=1)
