"""The flags that say where a site's topics are."""

from typing import Annotated

import typer

BootstrapServers = Annotated[
    str, typer.Option(metavar="HOST:PORT", help="Kafka's address, or several with commas between.")
]
TopicPrefix = Annotated[
    str, typer.Option(metavar="P", help="Goes before each topic's name as it is: ams. gives ams.dc.power.")
]
