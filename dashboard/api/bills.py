"""`/api/bill`."""

from typing import Annotated, Literal

from fastapi import APIRouter, Header, HTTPException, Query, Response
from pydantic import BeforeValidator

from ...formats.run.bill import COLUMNS, Grouping, IdleRule, bill
from ...models.outputs import results
from ..guard import TOKEN_VARIABLE
from ..parts.bills import bill_document, without_users
from .common import ServedRun, ShowsNames, as_json, restore_plus

router = APIRouter(tags=["Twin"])

_Edge = Annotated[str, BeforeValidator(restore_plus)]
_NO_NAMES = (
    f"a bill by user names people, so it needs the twin's {TOKEN_VARIABLE}, or a server that was started "
    "with --user-names"
)


@router.get("/api/bill", responses={403: {"description": "This reader may not see user names."}})
def get_bill(
    run: ServedRun,
    shows_names: ShowsNames,
    by: Grouping = "account",
    start_time: Annotated[
        _Edge | None, Query(max_length=100, description="Without a zone, it is in the run's own zone.")
    ] = None,
    end_time: Annotated[_Edge | None, Query(max_length=100, description="The same, for the end.")] = None,
    idle: Annotated[IdleRule, Query(description="What to do with idle power and overhead.")] = "separate",
    form: Annotated[Literal["json", "csv"] | None, Query(alias="format")] = None,
    largest: Annotated[int | None, Query(ge=1, description="The most rows to list in JSON.")] = None,
    accept: Annotated[str, Header(include_in_schema=False)] = "",
) -> Response:
    """The rows of `shadowatt bill`. CSV comes for `format=csv` or the header `Accept: text/csv`."""
    if by == "user" and not shows_names:
        raise HTTPException(403, _NO_NAMES)
    is_csv = form == "csv" or (form is None and accept.startswith("text/csv"))
    if not run.document(results.SIMULATOR_TOTALS):
        empty = {"by": by, "data": [], "total": 0, "notes": [], "warnings": ["no window has closed yet"]}
        return _csv(",".join([by, *COLUMNS]) + "\n", by) if is_csv else as_json(empty)
    found = bill(run, by, start_time, end_time, idle)
    found = found if shows_names else without_users(run, found)
    return _csv(found.to_csv(), by) if is_csv else as_json(bill_document(found, largest))


def _csv(text: str, by: str) -> Response:
    disposition = f'attachment; filename="bill-by-{by}.csv"'
    return Response(text, media_type="text/csv", headers={"Content-Disposition": disposition})
