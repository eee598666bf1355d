"""What a setting's type may say about its flag."""

from dataclasses import dataclass
from typing import Annotated


@dataclass(frozen=True)
class Metavar:
    """The word that stands for the value in a command's help. The value is passed on as it was typed."""

    word: str


FILE, RUN = Metavar("FILE"), Metavar("RUN")
File = Annotated[str, FILE]  # In a configuration file, a path is relative to that file.
RunFolder = Annotated[str, RUN]  # So is this one.
Names = Annotated[str, Metavar("A,B")]
Zone = Annotated[str, Metavar("ZONE")]
