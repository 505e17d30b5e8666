"""A real sshd and a real Slurm on loopback, each with its own keys, ports and configuration."""

import contextlib
import getpass
import os
import secrets
import shutil
import socket
import subprocess
import sys

import psutil

from tests.support.hosts import free_port
from tests.support.waiting import DEADLINE, eventually, need

SLURM_TARGETS = """
[targets.cluster]
slurm = ["--time=10"]
[targets.held]
slurm = ["--begin=now+1hour"]
[targets.wrong]
slurm = ["--partition=nowhere"]
[targets.elsewhere]
slurm = []
cwd = "/no/such/folder"
"""


def need_daemon(name):
    return shutil.which(name, path="/usr/sbin:/usr/local/sbin") or need(name)


def spawn(sandbox, argv, log, env=None):
    with open(log, "ab") as file:
        process = subprocess.Popen(
            argv,
            env=env or sandbox.env,
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
            start_new_session=True,
        )
    sandbox.cleanup.callback(process.wait)
    sandbox.cleanup.callback(process.kill)
    return process


def accepts(port):
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), DEADLINE):
        return True
    return False


class Sshd:
    """It logs in to the sandbox `far`, which stands for the other machine."""

    def __init__(self, far, env=None, config=""):
        self.program, keygen = need_daemon("sshd"), need("ssh-keygen")
        self.far, self.folder, self.port = far, far.root / "ssh", free_port()
        self.folder.mkdir()
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)  # As root, it insists on this empty folder.
        for name in ("host", "user", "stranger"):
            subprocess.run([keygen, "-q", "-t", "ed25519", "-N", "", "-f", self.folder / name], check=True)
        names = ["HOME", "LANG", *(name for name in far.env if name.startswith("JUPYTER"))]
        env = {**{name: far.env[name] for name in names}, **(env or {})}
        (self.folder / "sshd_config").write_text(f"""
            {config}
            ListenAddress 127.0.0.1:{self.port}
            HostKey {self.folder}/host
            AuthorizedKeysFile {self.folder}/user.pub
            PidFile none
            StrictModes no
            UsePAM no
            PermitUserRC no
            PasswordAuthentication no
            KbdInteractiveAuthentication no
            SetEnv {" ".join(f'"{name}={value}"' for name, value in env.items())}
        """)
        host_key = (self.folder / "host.pub").read_text()
        (self.folder / "known_hosts").write_text(f"[127.0.0.1]:{self.port} {host_key}")
        (self.folder / "ssh_config").write_text(f"""
            Host stranger
              IdentityFile {self.folder}/stranger
            Host unknown
              UserKnownHostsFile /dev/null
            Host * !stranger
              IdentityFile {self.folder}/user
            Host *
              HostName 127.0.0.1
              Port {self.port}
              IdentitiesOnly yes
              IdentityAgent none
              KexAlgorithms curve25519-sha256
              UserKnownHostsFile {self.folder}/known_hosts
              GlobalKnownHostsFile /dev/null
        """)
        self.start()

    def start(self):
        log = self.folder / "log"
        self.process = spawn(self.far, [self.program, "-D", "-e", "-f", self.folder / "sshd_config"], log)
        eventually(lambda: self.process.poll() is not None or accepts(self.port), "sshd to listen")
        assert self.process.poll() is None, log.read_text()

    def connections(self):
        """The processes of sshd that serve a login."""
        found = []
        for child in psutil.Process(self.process.pid).children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                found += [child] if child.name().startswith("sshd") else []
        return found

    @contextlib.contextmanager
    def down(self):
        """Its connections drop, and it takes no new one."""
        connections = self.connections()
        self.process.kill()
        self.process.wait()
        for process in connections:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        try:
            yield
        finally:
            self.start()

    def target(self, name, host="box", python=sys.executable, more=""):
        return f"""
            [targets.{name}]
            ssh = "{host}"
            ssh_args = ["-F", "{self.folder}/ssh_config"]
            python = "{python}"
            {more}
        """


class Slurm:
    CPUS = 4

    def __init__(self, sandbox, nodes=1, config=""):
        """Its nodes are node1, node2 and so on, each a slurmd of this machine with `CPUS` CPUs."""
        munged, controller, node = (need_daemon(name) for name in ("munged", "slurmctld", "slurmd"))
        need("srun")
        self.folder = folder = sandbox.root / "slurm"
        for path in (folder, folder / "state", folder / "spool"):
            path.mkdir(0o700)
        key, munge = folder / "munge.key", folder / "munge.sock"
        key.touch(0o600)
        key.write_bytes(secrets.token_bytes(128))
        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        spawn(sandbox, [munged, "--foreground", "--force", f"--socket={munge}", *files], folder / "log")
        user, machine = getpass.getuser(), os.uname().nodename.partition(".")[0]
        self._hold, epilog = folder / "hold", folder / "epilog"
        epilog.write_text(f"#!/bin/sh\nwhile [ -e {self._hold} ]; do /bin/sleep 0.05; done\n")
        epilog.chmod(0o700)
        names = [f"node{number + 1}" for number in range(nodes)]
        each = f"NodeHostname={machine} NodeAddr=127.0.0.1 CPUs={self.CPUS}"
        node_lines = "\n".join(f"NodeName={name} {each} Port={free_port()}" for name in names)
        (folder / "slurm.conf").write_text(f"""
            ClusterName=test
            SlurmctldHost={machine}(127.0.0.1)
            SlurmctldPort={free_port()}
            SlurmUser={user}
            SlurmdUser={user}
            AuthInfo=socket={munge}
            CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
            StateSaveLocation={folder}/state
            SlurmdSpoolDir={folder}/spool/%n
            SlurmctldPidFile={folder}/slurmctld.pid
            SlurmdPidFile={folder}/%n.pid
            PlugStackConfig=/dev/null
            Epilog={epilog}
            MailProg=/bin/true
            ProctrackType=proctrack/linuxproc
            TaskPlugin=task/none
            MpiDefault=none
            SelectType=select/cons_tres
            SelectTypeParameters=CR_CPU
            SchedulerParameters=sched_min_interval=0,sched_interval=1,batch_sched_delay=0
            SlurmdParameters=config_overrides
            ReturnToService=2
            {node_lines}
            PartitionName=main Nodes=ALL Default=YES State=UP
            {config}
        """)
        self.env = {"SLURM_CONF": str(folder / "slurm.conf")}
        self._env = {**sandbox.env, **self.env}
        eventually(munge.exists, "munged to listen")
        daemons = [
            spawn(sandbox, argv, folder / "log", self._env)
            for argv in ([controller, "-D"], *([node, "-D", "-N", name] for name in names))
        ]

        def is_idle():
            assert all(daemon.poll() is None for daemon in daemons), (folder / "log").read_text()
            return self.run("sinfo", "--noheader", "--format=%T", check=False) == "idle"

        eventually(is_idle, "the nodes to be idle")

    def run(self, *argv, check=True):
        return subprocess.run(argv, env=self._env, capture_output=True, text=True, check=check).stdout.strip()

    @contextlib.contextmanager
    def long_epilog(self):
        """Meanwhile a job that has ended stays COMPLETING, and squeue does not say how it ended."""
        self._hold.touch()
        try:
            yield
        finally:
            self._hold.unlink()

    def jobs(self):
        """The ids of those that wait or run. One that is completing has ended, but for Slurm's epilog."""
        rows = map(str.split, self.run("squeue", "--noheader", "--format=%A %T").splitlines())
        return [job for job, state in rows if state != "COMPLETING"]
