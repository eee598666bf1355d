"""A Slurm of four nodes with accounting, all on this machine. It needs root, and Debian's packages."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from .jvm import HOST, Server, free_port

TOOLS = ("munged", "mariadbd", "slurmdbd", "slurmctld", "slurmd", "squeue")
NODES = {"c01": "", "c02": "", "c03": "", "g01": "Gres=gpu:a100:2"}
ACCOUNTS = "physics,biology"


def missing() -> list[str]:
    return [tool for tool in TOOLS if not shutil.which(tool)] + ["root"] * (os.geteuid() != 0)


class Slurm:
    """Clients need `environment`. Only slurmdbd, which cannot be told otherwise, listens beyond loopback.

    It obeys nobody without this cluster's own key.
    """

    def __init__(self, folder: Path) -> None:
        self.environment = {"SLURM_CONF": str(folder / "slurm.conf")}
        self._folder, self._servers = folder, dict[str, Server]()
        self._ports = {name: free_port() for name in ("slurmctld", "slurmdbd", "mariadb", *NODES)}

    def __enter__(self) -> Self:
        with ExitStack() as starting:
            starting.push(self)
            self._write_files()
            self._start_database()
            self.start("slurmdbd")
            self.run("sacctmgr", "-i", "add", "cluster", "local")
            self.run("sacctmgr", "-i", "add", "account", ACCOUNTS)
            self.run("sacctmgr", "-i", "add", "user", "root", f"account={ACCOUNTS}")
            self.start("slurmctld")
            for node in NODES:
                (self._folder / "spool" / node).mkdir(parents=True)
                self._spawn(node, "slurmd", "-D", "-N", node)
            idle = ["sinfo", "-hN", "-t", "idle", "-o", "%N"]
            self._servers["slurmctld"].wait_until(lambda: len(self.run(*idle).split()) == len(NODES))
            starting.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        """A job's steps would outlive their slurmd, so the jobs go first."""
        with suppress(subprocess.SubprocessError):
            if "slurmctld" in self._servers:
                self.run("scancel", "--me")
                deadline = time.monotonic() + 20
                while self.run("squeue", "-h") and time.monotonic() < deadline:
                    time.sleep(0.2)
        for server in reversed(self._servers.values()):
            server.kill()

    def run(self, *command: str) -> str:
        environment = os.environ | self.environment
        options = {"cwd": self._folder, "capture_output": True, "text": True, "check": True, "timeout": 60}
        return subprocess.run(command, env=environment, **options).stdout

    def start(self, daemon: str) -> None:
        """`slurmdbd` or `slurmctld`, on whatever state it has."""
        question = ["sacctmgr", "list", "cluster"] if daemon == "slurmdbd" else ["sinfo"]
        self._spawn(daemon, daemon, "-D").wait_until(lambda: self._succeeds(*question))

    def stop(self, daemon: str) -> None:
        server = self._servers.pop(daemon)
        server.process.terminate()
        server.process.wait()

    def wait(self) -> None:
        self._servers["slurmctld"].process.wait()

    def _succeeds(self, *command: str) -> bool:
        with suppress(subprocess.SubprocessError):
            self.run(*command)
            return True
        return False

    def _spawn(self, name: str, *command: str) -> Server:
        setting = [f"{key}={value}" for key, value in self.environment.items()]
        self._servers[name] = Server(["env", *setting, *command], self._folder / f"{name}.log")
        return self._servers[name]

    def _start_database(self) -> None:
        folder = self._folder
        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        self._spawn("munged", "munged", "--foreground", "--force", f"--socket={folder}/munge.sock", *files)
        common = ["--no-defaults", "--user=root", f"--datadir={folder}/db", "--innodb-log-file-size=8M"]
        self.run("mariadb-install-db", *common, "--auth-root-authentication-method=normal", "--skip-test-db")
        listening = [
            f"--socket={folder}/db.sock",
            f"--bind-address={HOST}",
            f"--port={self._ports['mariadb']}",
        ]
        server = self._spawn("mariadb", "mariadbd", *common, *listening, "--innodb-flush-log-at-trx-commit=0")
        server.wait_until(lambda: self._succeeds("mariadb-admin", "--no-defaults", listening[0], "ping"))

    def _write_files(self) -> None:
        folder, ports, host = self._folder, self._ports, socket.gethostname().partition(".")[0]
        common = {"AuthInfo": f"socket={folder}/munge.sock", "SlurmUser": "root"}
        cluster = common | {
            "ClusterName": "local",
            "SlurmctldHost": f"{host}({HOST})",
            "SlurmctldPort": ports["slurmctld"],
            "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
            "StateSaveLocation": folder / "state",
            "SlurmdSpoolDir": folder / "spool" / "%n",
            "SlurmctldPidFile": folder / "slurmctld.pid",
            "SlurmdPidFile": folder / "%n.pid",
            "SlurmdParameters": "config_overrides",  # The nodes claim more than this machine has.
            "ProctrackType": "proctrack/linuxproc",
            "TaskPlugin": "task/none",
            "MpiDefault": "none",
            "MailProg": "/bin/true",
            "ReturnToService": 2,
            "SchedulerParameters": "bf_interval=2,sched_interval=1,batch_sched_delay=0",
            "SelectType": "select/cons_tres",
            "SelectTypeParameters": "CR_Core_Memory",
            "DefMemPerCPU": 1000,
            "JobAcctGatherType": "jobacct_gather/linux",
            "AccountingStorageType": "accounting_storage/slurmdbd",
            "AccountingStorageHost": HOST,
            "AccountingStoragePort": ports["slurmdbd"],
            "AccountingStoragePass": folder / "munge.sock",
            "AccountingStorageTRES": "gres/gpu",
            "GresTypes": "gpu",
        }
        accounting = common | {
            "DbdHost": "localhost",
            "DbdAddr": HOST,
            "DbdPort": ports["slurmdbd"],
            "PidFile": folder / "slurmdbd.pid",
            "StorageType": "accounting_storage/mysql",
            "StorageHost": HOST,
            "StoragePort": ports["mariadb"],
            "StorageUser": "root",
        }
        hardware = f"NodeHostname={host} NodeAddr={HOST} Sockets=2 CoresPerSocket=4 RealMemory=32000"
        nodes = [f"NodeName={name} {hardware} Port={ports[name]} {gres}" for name, gres in NODES.items()]
        partitions = [
            "PartitionName=batch Nodes=c[01-03] Default=YES MaxTime=1-0",
            "PartitionName=gpu Nodes=g01",
        ]
        texts = {
            "slurm.conf": [*(f"{key}={value}" for key, value in cluster.items()), *nodes, *partitions],
            "slurmdbd.conf": [f"{key}={value}" for key, value in accounting.items()],
            "gres.conf": [f"NodeName=g01 Name=gpu Type=a100 File=/dev/{name}" for name in ("null", "zero")],
            "munge.key": [os.urandom(128).hex()],
        }
        for name, lines in texts.items():
            (folder / name).touch(0o644 if name in ("slurm.conf", "gres.conf") else 0o600)
            (folder / name).write_text("\n".join(lines) + "\n")
        (folder / "state").mkdir()
