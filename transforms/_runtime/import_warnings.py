"""Importing Beam warns of each connector whose library is absent, such as BigQuery's. The twin uses none."""

import logging

_LOGGERS = ("", "apache_beam.io.mongodbio")


def hide_import_warnings() -> None:
    for name in _LOGGERS:
        logging.getLogger(name).addFilter(_is_wanted)


def _is_wanted(record: logging.LogRecord) -> bool:
    is_from_import = record.funcName == "<module>" and "apache_beam" in record.pathname
    return not is_from_import or record.levelno > logging.WARNING
