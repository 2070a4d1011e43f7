"""Throwaway Postgres, PgBouncer, MariaDB and MySQL servers, from the installed binaries. Benchmarks use them too."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from sqlalchemy import make_url

# The servers will not run as root.
USER = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None


def find_program(name):
    installed = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), key=lambda path: float(path.parts[-3]))
    return shutil.which(name) or shutil.which(name, path="/usr/sbin") or (installed and str(installed[-1])) or None


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def server_folder():
    with tempfile.TemporaryDirectory(prefix="fpcore-") as folder:
        if USER:
            shutil.chown(folder, USER)
        yield Path(folder)


def server_environment():
    """A sanitizer that was preloaded for the kernels would hang a server."""
    return {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}


@contextmanager
def postgres(*settings):
    """Yield a superuser's URL: FPCORE_TEST_POSTGRES, or else a new server's, or else None."""
    if url := os.environ.get("FPCORE_TEST_POSTGRES"):
        yield make_url(url)
        return
    if not (initdb := find_program("initdb")):
        yield None
        return
    environment = server_environment()
    with server_folder() as folder:

        def run(program, *arguments):
            command = [Path(initdb).resolve().with_name(program), "-D", folder / "data", *arguments]
            subprocess.run(command, user=USER, cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL)

        port = free_port()
        options = [f"port={port}", "listen_addresses=127.0.0.1", "unix_socket_directories=''", *settings]
        run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        run("pg_ctl", "-w", "-l", folder / "log", "-o", " ".join(f"-c {option}" for option in options), "start")
        try:
            yield make_url(f"postgresql://postgres@127.0.0.1:{port}/postgres")
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


@contextmanager
def pgbouncer(url, pool_size):
    """Yield the URL of the same database behind PgBouncer in transaction mode."""
    with server_folder() as folder:
        port = free_port()
        password = f"password={url.password}" if url.password else ""
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host={url.host} port={url.port or 5432} user={url.username} {password}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            f"pool_mode = transaction\ndefault_pool_size = {pool_size}\nserver_round_robin = 1\n"
        )
        with subprocess.Popen([find_program("pgbouncer"), "-q", "pgbouncer.ini"], user=USER, cwd=folder) as process:
            try:
                wait_until(lambda: accepts_connections(port))
                yield url.set(host="127.0.0.1", port=port)
            finally:
                process.kill()


@contextmanager
def mariadb(*settings):
    """Yield an administrator's URL: FPCORE_TEST_MARIADB, or else a new server's, or else None."""
    if url := os.environ.get("FPCORE_TEST_MARIADB"):
        yield make_url(url)
    elif program := find_program("mariadbd"):
        install = [find_program("mariadb-install-db"), "--no-defaults", "--auth-root-authentication-method=normal"]
        yield from run_mysqld(program, install, ["skip-name-resolve", *settings])
    else:
        yield None


@contextmanager
def mysql(*settings):
    """Yield an administrator's URL: FPCORE_TEST_MYSQL, or else a new server's, or else None."""
    # MariaDB installs a link that is called mysqld.
    programs = filter(None, (shutil.which("mysqld", path=folder) for folder in [*os.get_exec_path(), "/usr/sbin"]))
    if url := os.environ.get("FPCORE_TEST_MYSQL"):
        yield make_url(url)
    elif program := next((each for each in programs if Path(each).resolve().name == "mysqld"), None):
        # Setting up without the double write and with a small redo log spares most of the disk's work.
        lean = ["innodb-doublewrite=off", "innodb-redo-log-capacity=32M", "innodb-flush-method=nosync"]
        install = [program, "--no-defaults", "--initialize-insecure", *(f"--{option}" for option in lean)]
        yield from run_mysqld(program, install, ["mysqlx=off", "skip-log-bin", *lean, *settings])
    else:
        yield None


def run_mysqld(program, install, settings):
    """Make a data folder with the command `install`, and yield the URL of a MySQL or MariaDB server on it."""
    with server_folder() as folder:
        port = free_port()
        folders = [f"--datadir={folder}/data", f"--tmpdir={folder}"]
        process = {"user": USER, "cwd": folder, "env": server_environment()}
        installed = subprocess.run([*install, *folders], capture_output=True, text=True, check=False, **process)
        assert installed.returncode == 0, installed.stderr
        options = [f"port={port}", "bind-address=127.0.0.1", f"socket={folder}/socket", f"log-error={folder}/log"]
        options += ["character-set-server=utf8mb4", *settings]
        command = [program, "--no-defaults", *folders, *(f"--{option}" for option in options)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **process) as server:
            try:
                wait_until(lambda: accepts_connections(port), 60)
                yield make_url(f"mysql://root@127.0.0.1:{port}/mysql")
            finally:
                server.kill()


def accepts_connections(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
    return found


def spark_cluster(executor_mib=1024, **settings):
    """A session on two real executors with a core each."""
    import pyspark

    import fpcore

    os.environ |= {"SPARK_HOME": str(Path(pyspark.__file__).parent), "SPARK_LOCAL_IP": "127.0.0.1"}
    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_SCALA_VERSION": "2.13"}
    settings = {
        "spark.executor.memory": f"{executor_mib}m",
        "spark.executorEnv.PYTHONPATH": str(Path(fpcore.__file__).parents[1]),
        "spark.sql.shuffle.partitions": "4",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        **settings,
    }
    session = (
        pyspark.sql.SparkSession.builder.master(f"local-cluster[2,1,{executor_mib}]").config(map=settings).getOrCreate()
    )
    session.sparkContext.setLogLevel("OFF")
    wait_until(lambda: session.sparkContext._jsc.sc().getExecutorMemoryStatus().size() == 3, 120)
    return session


def unavailable(reason):
    """Skip, unless FPCORE_TEST_STRICT says that everything must run."""
    (pytest.fail if os.environ.get("FPCORE_TEST_STRICT") else pytest.skip)(reason)
