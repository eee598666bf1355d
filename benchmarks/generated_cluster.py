"""Generated answers of squeue, sacct and Prometheus, for a cluster that is too large to start.

Each node runs one job after another, of half an hour to eight hours, and the next ten of each are queued.
Run as a script, it answers in place of the Slurm command that is its first argument.
"""

import json
import os
import sys
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

NODES, EPOCH = int(os.environ.get("GENERATED_NODES", 5000)), int(os.environ.get("GENERATED_EPOCH", 0))
QUEUED_A_NODE, CPUS = 10, 64


def _length(node: int) -> int:
    return 1800 + node * 7919 % 27_000


def _turn(node: int, at: float) -> int:
    return int(at - EPOCH + node * 104_729) // _length(node)


def _start(node: int, turn: int) -> int:
    return EPOCH - node * 104_729 + turn * _length(node)


def _id(node: int, turn: int) -> int:
    return (turn - _turn(node, EPOCH)) * NODES + node + 1


def _load(node: int, turn: int) -> float:
    return 0.1 + _id(node, turn) * 37 % 90 / 100


def _line(node: int, turn: int, now: float) -> str:
    name, start = _id(node, turn), _start(node, turn)
    end, submit = start + _length(node), _start(node, turn - QUEUED_A_NODE)
    state, times = "COMPLETED", f"{start}|{end}"
    if now < end:
        state, times = ("RUNNING", f"{start}|Unknown") if now >= start else ("PENDING", "N/A|N/A")
    size = f"8:30:00|1|{CPUS}|cpu={CPUS},mem=128G,node=1|{'' if now < start else f'n{node:04}'}"
    return f"{name}|{name}|{state}|u{name % 300}|a{name % 40}|batch|{submit}|{times}|{size}"


def slurm_answer(command: str, arguments: list[str]) -> Iterator[str]:
    given, now = dict(argument.partition("=")[::2] for argument in arguments), time.time()
    if command == "scontrol":
        yield "AccountingStorageType = accounting_storage/slurmdbd"
    elif command == "sinfo":
        yield from (f"n{node:04}|batch*|{CPUS}|2|32|1|256000|(null)|(null)" for node in range(NODES))
    elif command == "squeue":
        for node in range(NODES):
            turns = range(_turn(node, now - 300), _turn(node, now) + QUEUED_A_NODE + 1)
            yield from (f"{_line(node, turn, now)}|Priority" for turn in turns)
    elif "--jobs" in given:
        for name in given["--jobs"].split(","):
            turn, node = divmod(int(name) - 1, NODES)
            turn += _turn(node, EPOCH)
            cpu_s = round(_load(node, turn) * CPUS * _length(node))
            yield f"{name}|COMPLETED|{_start(node, turn)}|{_length(node)}|{cpu_s // 60}:{cpu_s % 60:02}|0|"
    else:
        begin, end = (
            datetime.fromisoformat(given[flag]).replace(tzinfo=UTC).timestamp()
            for flag in ("--starttime", "--endtime")
        )
        for node in range(NODES):
            yield from (_line(node, turn, now) for turn in range(_turn(node, begin), _turn(node, end) + 1))


class _Prometheus(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        asked = dict(parse_qsl(urlsplit(self.path).query))
        times = range(int(asked["start"]), int(asked["end"]) + 1, int(asked["step"]))

        def value(node: int, at: int) -> str:
            load = _load(node, _turn(node, at - 1)) * (1 - hash((node, at)) % 997 / 20_000)
            return f"{load:.6f}" if asked["query"] == "load" else str(round(180 + 420 * load))

        nodes = range(NODES if "max" not in asked["query"] else 0)
        result = [
            {"metric": {"instance": f"n{node:04}:9100"}, "values": [[at, value(node, at)] for at in times]}
            for node in nodes
        ]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"status": "success", "data": {"result": result}}).encode())

    def log_message(self, *_: object) -> None:
        pass


def prometheus() -> ThreadingHTTPServer:
    return ThreadingHTTPServer(("127.0.0.1", 0), _Prometheus)


if __name__ == "__main__":
    print(*slurm_answer(sys.argv[1], sys.argv[2:]), sep="\n")
