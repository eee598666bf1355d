"""A real Slurm and a real Prometheus, with an exporter whose nodes draw power as Slurm fills them."""

import os
import random
import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

from deploy.local import prometheus, slurm
from deploy.local.jvm import HOST, free_port

from . import unavailable

POWER = "ipmi_dcmi_power_consumption_watts"


@contextmanager
def running_slurm(folder):
    if missing := slurm.missing():
        unavailable(f"a local Slurm needs {' and '.join(missing)}")
    with slurm.Slurm(folder) as cluster, mock.patch.dict(os.environ, cluster.environment):
        yield cluster


def running_prometheus(folder, target=None, past=None):
    if not all(map(shutil.which, prometheus.TOOLS)):
        unavailable("these tests need prometheus and promtool")
    return prometheus.Prometheus(folder, free_port(), target, past)


@contextmanager
def answering(answer):
    """A server on loopback. `answer(request)` gives the status and the body. Gives its address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = answer(self)
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"{HOST}:{server.server_port}"
        finally:
            server.shutdown()


def exporter(cluster):
    def metrics(_):
        lines = []
        for line in cluster.run("sinfo", "-hN", "-o", "%N %C").splitlines():
            node, cpus = line.split()
            load, labels = int(cpus.split("/")[0]) / 8, f'{{instance="{node}.site.edu:9290"}}'
            lines += [f"{POWER}{labels} {160 + 400 * load + random.random():.2f}", f"busy{labels} {load}"]
        return 200, "\n".join([*sorted(lines), ""]).encode()

    return answering(metrics)
