"""Names that users give to sites and scenarios."""

from typing import Annotated

from pydantic import AfterValidator


def _plain(name: str) -> str:
    plain = name.isascii() and name[:1].isalnum() and all(c.isalnum() or c in "._-" for c in name)
    if not plain or len(name) > 64 or name.endswith("."):
        raise ValueError(
            f"{name[:70]!r} is not a plain name: use up to 64 letters, digits, '.', '_' and '-', "
            "beginning with a letter or digit"
        )
    return name


PlainName = Annotated[str, AfterValidator(_plain)]  # Safe as a folder's name.
