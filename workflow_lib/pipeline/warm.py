"""Starts jobs as forks of one process that has already imported the large packages.

Those imports are most of a short job's time. The server lives as long as the run that started it,
on a socket in a private folder. `python -m workflow_lib.pipeline.warm ...` takes the launcher's
arguments, and becomes the launcher itself where no server runs.
"""

import json
import os
import signal
import socket
import sys
from collections.abc import Mapping

ADDRESS = "LATENTBENCH_SERVER"  # the variable that names the socket
LAUNCHER = "workflow_lib.pipeline.launch"
# No module of ours is among them, so a job runs the code that is on disk when it starts.
PRELOADED = "torch._dynamo scipy.stats sklearn.cluster pandas seaborn pydantic.main zuko"


def start_server(variables: Mapping[str, str]) -> None:
    """Serve this process's later jobs. Libraries read their number of threads from `variables`."""
    import atexit
    import subprocess
    import tempfile

    folder = tempfile.TemporaryDirectory(prefix="latentbench-", dir="/tmp")  # a short address
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address := f"{folder.name}/socket")
        listener.listen(socket.SOMAXCONN)  # jobs wait here until the imports are done
        code = f"from {__name__} import _serve; _serve({listener.fileno()})"
        server = subprocess.Popen(
            [sys.executable, "-P", "-c", code],
            stdin=subprocess.PIPE,  # it closes however this process ends
            pass_fds=[listener.fileno()],
            env={**os.environ, **variables},
        )
    os.environ[ADDRESS] = address
    for step in (folder.cleanup, server.wait, server.kill):  # the last runs first
        atexit.register(step)


def _serve(descriptor: int) -> None:
    import gc
    import importlib
    import select

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.disable()
    for name in PRELOADED.split():
        importlib.import_module(name)
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # no zombies
    listener = socket.socket(fileno=descriptor)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as client:
            if not os.fork():
                listener.close()
                try:
                    client.sendall(bytes([_become(client)]))
                finally:
                    os._exit(0)


def _become(client: socket.socket) -> int:
    """Take on the client's streams, folder and variables, and run its job; returns the status."""
    import runpy
    import threading
    import traceback

    import numpy as np

    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number, stream in enumerate(socket.recv_fds(client, 1, 3)[1]):
        os.dup2(stream, number)
        os.close(stream)
    sys.argv, folder, variables = json.loads(client.makefile().readline())
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    np.random.seed()  # noqa: NPY002  # or users' unseeded methods would all draw alike

    def end_with_client() -> None:
        client.recv(1)
        os.kill(os.getpid(), signal.SIGKILL)

    threading.Thread(target=end_with_client, daemon=True).start()
    try:
        runpy.run_module(LAUNCHER, run_name="__main__")
    except SystemExit as stop:
        print(stop.code, file=sys.stderr)
        return 1
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush()
    return 0


def _ask(address: str) -> int | str:
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        socket.send_fds(server, [b"-"], [0, 1, 2])
        server.sendall(json.dumps([sys.argv, os.getcwd(), dict(os.environ)]).encode() + b"\n")  # noqa: PTH109
        status = server.recv(1)
    return status[0] if status else "the job was killed, perhaps for lack of memory"


if __name__ == "__main__":
    if address := os.environ.pop(ADDRESS, None):
        sys.exit(_ask(address))
    os.execv(sys.executable, [sys.executable, "-P", "-m", LAUNCHER, *sys.argv[1:]])
