"""The servers that the serving benchmark compares, trained and started on a folder of inputs.

The folder is named after its workload: `plain` or `crossed`.
"""

import json
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from benchmarks import traffic
from benchmarks.measure import measure
from benchmarks.peers.crossed import CROSSES
from benchmarks.traffic import Server, Target

PEERS = Path(__file__).resolve().with_name("peers")
MODELS = {
    "plain": {"--no-search": ["--no-search"], "searched": []},
    "crossed": {"--cross": ["--no-search", *(f"--cross={cross}" for cross in CROSSES)]},
}
MLSERVER_PACKAGES = ("mlserver", "scikit-learn", "uvloop<0.22")


@dataclass(frozen=True)
class Entry:
    work: str
    name: str
    target: Target
    is_peer: bool = False

    @property
    def workload(self) -> str:
        return self.target.bodies.parent.name


def our_entries(folder: Path, stack: ExitStack) -> Iterable[Entry]:
    for model, options in MODELS[folder.name].items():
        store = folder / model.strip("-")
        train = [sys.executable, "-m", "clickrank", "train", folder / "log.csv", "--store", store]
        terms = json.loads(measure(*train, "--json", *options).output)["terms"]
        name = f"clickrank, {model} ({len(terms)} terms, {sum(':' in t for t in terms)} crosses)"
        ads, log = ("--ads", folder / "ads.csv"), ("--log-dir", folder / "journal")
        server = stack.enter_context(traffic.clickrank_server(store))
        yield from _entries(name, server, folder, "inline", "predict")
        server = stack.enter_context(traffic.clickrank_server(store, *ads))
        yield from _entries(name, server, folder, "ids", "table", "slate")
        if options:
            server = stack.enter_context(traffic.clickrank_server(store, *log))
            yield from _entries(f"clickrank, {model}, logging", server, folder, "inline")
            server = stack.enter_context(traffic.clickrank_server(store, *ads, *log))
            yield from _entries(f"clickrank, {model}, logging", server, folder, "ids")


def fastapi_entries(folder: Path, stack: ExitStack) -> Iterable[Entry]:
    pickled, wabbit = folder / "model.pickle", folder / "model.vw"
    measure(sys.executable, PEERS / "hashed.py", folder / "log.jsonl", pickled, folder.name)
    learning = ["--ftrl", "-b", 22, "--loss_function", "logistic", "--link", "logistic"]
    learning += ["-q", "ca"] if folder.name == "crossed" else []
    measure(sys.executable, "-m", "vowpalwabbit", "-d", folder / "log.vw", "-f", wabbit, *learning)
    for name, factory, model in (
        ("FastAPI + scikit-learn", "with_scikit_learn", pickled),
        ("FastAPI + Vowpal Wabbit", "with_vowpal_wabbit", wabbit),
    ):
        port = traffic.free_port()
        command = [sys.executable, "-m", "uvicorn", "--factory", f"fastapi_peers:{factory}"]
        command += ["--app-dir", PEERS, "--port", port, "--no-access-log", "--no-proxy-headers"]
        run = traffic.started(command, port, folder / "peers.log", _peer_variables(folder, model))
        yield from _entries(name, stack.enter_context(run), folder, "inline", "predict", peer=True)


def mlserver_entries(folder: Path, stack: ExitStack, environment: Path) -> Iterable[Entry]:
    if not (environment / "bin/mlserver").exists():
        measure(sys.executable, "-m", "venv", environment)
        measure(environment / "bin/python", "-m", "pip", "install", *MLSERVER_PACKAGES)
    home, port = folder / "mlserver", traffic.free_port()
    home.mkdir()
    python = environment / "bin/python"
    measure(python, PEERS / "hashed.py", folder / "log.jsonl", home / "model", folder.name)
    ports = {"http_port": port, "grpc_port": traffic.free_port(), "metrics_endpoint": None}
    settings = {"host": "127.0.0.1", "debug": False, "parallel_workers": 0, **ports}
    model = {"name": "clicks", "implementation": "mlserver_runtime.Runtime"}
    (home / "settings.json").write_text(json.dumps(settings))
    (home / "model-settings.json").write_text(json.dumps(model))
    variables = _peer_variables(folder, home / "model") | {"PYTHONPATH": PEERS}
    command, route = [environment / "bin/mlserver", "start", home], "/v2/models/clicks"
    server = stack.enter_context(
        traffic.started(command, port, folder / "peers.log", variables, f"{route}/ready")
    )
    for work in ("inline", "predict"):
        target = Target(server, f"{route}/infer", folder / f"mlserver-{work}.jsonl")
        yield Entry(work, "MLServer + scikit-learn", target, is_peer=True)


def _entries(name: str, server: Server, folder: Path, *works: str, peer: bool = False):
    for work in works:
        path = "/predict" if work == "predict" else "/rank"
        yield Entry(work, name, Target(server, path, folder / f"{work}.jsonl"), peer)


def _peer_variables(folder: Path, model: Path) -> dict[str, object]:
    return {"PEER_MODEL": model, "PEER_FEATURES": folder.name}
