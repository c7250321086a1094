"""The README and the tutorial do what they show, and the manual points at things that exist."""

import json
import os
import re
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
README, TUTORIAL = ROOT / "README.md", ROOT / "docs/tutorial.md"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
STEP = re.compile(r"^\$ (.*\n(?:> .*\n)*)((?:(?!\$ ).*\n)*)", re.M)
PROMOTE = re.compile(r"clickrank promote \d\S+")
VERDICT = re.compile(r"^(The new version earns less|Too little is known|The split is).*", re.M)
"""A trial splits its users at random, so any of these can happen."""


def examples(page, language):
    blocks = re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)
    return [block for block in blocks if not block.startswith("make ")]


def openings(output):
    """The first words of each line, without the figures and ids, which vary."""
    lines = VERDICT.sub("verdict", output).splitlines()
    return {tuple(re.findall(r"\b[A-Za-z_]+\b", re.sub(r"\S*\d\S*", "", x))[:3]) for x in lines}


@pytest.fixture
def port(tmp_path, monkeypatch):
    """Where `clickrank serve` will listen. The test works in an empty folder."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = str(listener.getsockname()[1])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("CLICKRANK_PORT", port)
    monkeypatch.setenv("CLICKRANK_WORKERS", "1")
    return port


@pytest.fixture
def terminal(cli, port):
    """Runs a command and returns its output. Ours run in this process, to save their imports."""

    def run(command):
        if command.startswith("clickrank") and not command.endswith("&\n"):
            ended = cli(*shlex.split(command)[1:])
            assert ended.code == 0, ended.err
            return ended.err + ended.out
        command = command.replace("\n> ", "\n").replace(":8000", f":{port}")
        print(command, 'printf "\\nexit $?\\n"', file=shell.stdin, flush=True)
        lines = []
        while (line := shell.stdout.readline()) and not line.startswith("exit "):
            lines.append(line)
        assert line == "exit 0\n", command
        return "".join(lines)

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["bash"], **pipes) as shell:
        run("set -o pipefail; trap 'kill $(jobs -p) 2> /dev/null; wait' EXIT\n")
        yield run


def test_the_readme_leads_to_the_reply_that_it_shows(port):
    script = "set -e; trap 'kill $!; wait' EXIT\n" + "echo\n".join(examples(README, "sh"))
    command = ["bash", "-c", script.replace("8000", port)]
    printed = subprocess.check_output(command, text=True, timeout=280)
    reply = json.loads(re.search(r'^\{"request_id.*', printed, re.M)[0])
    (shown,) = map(json.loads, examples(README, "json"))
    assert reply.keys() == shown.keys() and reply["missing_fields"] == shown["missing_fields"]
    assert [ad["id"] for ad in reply["ranked"]] == [ad["id"] for ad in shown["ranked"]]
    assert Path("scored.csv").exists() and Path("report.html").exists()
    (python,) = examples(README, "python")
    assert "'probability'" in subprocess.check_output([sys.executable, "-c", python], text=True)


def test_the_tutorial_prints_what_it_shows(terminal, port):
    (visitors,) = examples(TUTORIAL, "python")
    Path("visitors.py").write_text(visitors.replace(":8000", f":{port}"))
    transcript = ""
    for command, shown in STEP.findall("".join(examples(TUTORIAL, "console"))):
        printed = terminal(PROMOTE.sub(lambda _, seen=transcript: PROMOTE.search(seen)[0], command))
        assert openings(shown) - {()} <= openings(printed), printed
        transcript += printed
    assert transcript.index('"id": "a8"') < transcript.index('"id": "a1"')
    assert re.search(r"^Learnt .* until .* is live\.$", transcript, re.M)
    assert re.search(r"^  clicks +[1-9]\d+ +[1-9]\d+$", transcript, re.M)


def test_the_architecture_page_names_files_that_exist():
    paths = re.findall(r"`([\w/]+(?:\w/|\.py))`", (ROOT / "docs/architecture.md").read_text())
    folders = (ROOT, ROOT / "app/clickrank")
    assert paths and [p for p in paths if not any((f / p).exists() for f in folders)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
