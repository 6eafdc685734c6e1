"""Run each command that needs an extra, in the folder that `.ci/commands` filled."""

import json
import re
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path

COMMAND = [sys.executable, "-m", "rulebandit"]
TOKEN = "for-this-check"


def run(*words: str) -> None:
    subprocess.run([*COMMAND, *words], check=True, timeout=600)


def ask(port: int, path: str, body: object = None, token: str = TOKEN, expect: int = 200) -> str:
    connection = HTTPConnection("127.0.0.1", port, timeout=120)
    method, text = ("GET", None) if body is None else ("POST", json.dumps(body))
    connection.request(method, path, text, {"Authorization": f"Bearer {token}"})
    response = connection.getresponse()
    answer = response.read().decode()
    assert response.status == expect, f"{path} gave {response.status}: {answer}"
    return answer


def serve() -> None:
    words = ["serve", "live", "--agent", "learned/agent.npz", "--port", "0", "--token", TOKEN]
    with subprocess.Popen([*COMMAND, *words], stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"127\.0\.0\.1:(\d+)", server.stdout.readline())
            assert address, "the service did not start"
            port, request = int(address[1]), {"context": {"device": "mobile", "age": 27}}
            ask(port, "/decisions", request, token="another", expect=401)
            ask(port, "/decisions", {"context": 3}, expect=422)
            decision = json.loads(ask(port, "/decisions", request))
            ask(port, f"/decisions/{decision['id']}/reward", {"reward": 1})
            for path in ("/", "/health", "/metrics", "/openapi.json", "/policy", "/status"):
                ask(port, path)
            server.terminate()
            assert server.wait(120) == 0
        finally:
            server.kill()
    run("export", "live", "served.csv")
    assert decision["id"] in Path("served.csv").read_text()


def dask() -> None:
    from distributed import LocalCluster

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": "."}
    with LocalCluster(n_workers=1, scheduler_kwargs={"dashboard": False}, **local) as cluster:
        run("run", "i0", "--learner", "ie", "--runs", "2", "--scheduler", cluster.scheduler_address)


def gym() -> None:
    run("run", "gym:FrozenLake-v1", "--learner", "ie", "--steps", "200")


if __name__ == "__main__":
    serve()
    dask()
    gym()
