"""A user's table, in whichever form it comes."""

from collections.abc import Collection

from ...config.given_table import GivenTable, Source
from ...models import limits
from .csv_header import IsKeyName
from .csv_tables import BLOCK_CHARACTERS, parse_csv
from .findings import Findings, listed
from .source_table import SourceTable
from .stored_tables import read_given, read_parquet
from .text import extension, opened_bytes, text_blocks
from .workbooks import is_workbook, workbook_as_csv


def is_parquet(source: Source) -> bool:
    return not isinstance(source, GivenTable) and extension(source) in (".parquet", ".pq")


def is_text(source: Source) -> bool:
    return not (isinstance(source, GivenTable) or is_parquet(source) or is_workbook(extension(source)))


def read_sheet(
    source: Source,
    is_key_name: IsKeyName,
    findings: Findings,
    unread: Collection[str] = (),
    whole: bool = True,
) -> SourceTable:
    """The table whose header has a name that `is_key_name` knows.

    Parquet columns named in `unread` stay on disk. Unless `whole`, even a short file may have lines that
    were cut short, which are set aside.
    """
    if isinstance(source, GivenTable):
        return read_given(source)
    if is_parquet(source):
        return read_parquet(source, unread)
    if is_text(source):
        blocks = text_blocks(source, limits.MAX_FILE_CHARACTERS, BLOCK_CHARACTERS)
        return parse_csv(blocks, str(source), is_key_name, findings, whole)
    with opened_bytes(source) as file:
        text, other_sheets = workbook_as_csv(file, str(source))
    if other_sheets:
        findings.warnings.append(f"{source}: only its longest sheet is read, and not {listed(other_sheets)}")
    return parse_csv(iter([text]), str(source), is_key_name, findings, whole)
