"""The dependency lists, the lock and the deployment files agree with the code."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
import typer
import yaml
from kubernetes_validate.utils import ValidationError, validate

from clickrank.cli.main import app

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
USED_WITHOUT_IMPORT = {"fastapi-offline", "httptools", "tzdata", "uvloop"}
KUBERNETES = "1.31"


def names(requirements):
    return {re.match(r"[\w-]+", line)[0].lower().replace("_", "-") for line in requirements}


def imported_modules():
    for path in ROOT.glob("app/**/*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def resources():
    paths = sorted(ROOT.glob("deploy/*.yaml"))
    return [found for path in paths for found in yaml.safe_load_all(path.read_text())]


def pods():
    specs = [found["spec"].get("jobTemplate", found)["spec"] for found in resources()]
    pods = [spec["template"]["spec"] for spec in specs if "template" in spec]
    return {pod["containers"][0]["name"]: pod for pod in pods}


def services():
    return yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]


def test_the_dependencies_are_what_the_code_imports():
    modules = set(imported_modules()) - sys.stdlib_module_names - {"clickrank"}
    providers = packages_distributions()
    imported = names(providers[module][0] for module in modules)
    declared = names([*PROJECT["dependencies"], *EXTRAS["cluster"], *EXTRAS["s3"]])
    assert declared == imported | USED_WITHOUT_IMPORT


def test_the_lock_pins_every_dependency_and_names_no_registry():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = [line for line in lines if not line.startswith("#")]
    assert all(re.match(r"[\w-]+==\d", pin) for pin in pins)
    for requirements in (PROJECT["dependencies"], *EXTRAS.values()):
        assert names(requirements) - {"clickrank"} <= names(pins), "run `make lock`"


@pytest.mark.parametrize("resource", resources(), ids=lambda found: found["kind"])
def test_kubernetes_resources_fit_the_schema(resource):
    validate(resource, KUBERNETES, strict=True)
    resource["spec"]["misspelt"] = 1
    with pytest.raises(ValidationError):
        validate(resource, KUBERNETES, strict=True)


def test_server_and_learner_share_a_log_that_the_images_user_can_write():
    assert re.search(r"install -d -o clickrank .*/feedback", (ROOT / "Dockerfile").read_text())
    assert "store:/store" in services()["learn"]["volumes"]
    for name in ("serve", "learn"):
        service, pod = services()[name], pods()[name]
        [container] = pod["containers"]
        assert "/feedback" in service["command"] and "/feedback" in container["args"]
        assert "feedback:/feedback" in service["volumes"]
        assert {"name": "feedback", "mountPath": "/feedback"} in container["volumeMounts"]
        assert pod["volumes"][0]["persistentVolumeClaim"] == {"claimName": "clickrank-feedback"}


def test_containers_run_commands_that_exist():
    for name, *arguments in (
        *(pod["containers"][0]["args"] for pod in pods().values()),
        *(service["command"] for service in services().values()),
    ):
        typer.main.get_command(app).commands[name].make_context(name, arguments)
