import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(language):
    blocks = re.findall(rf"```{language}\n(.*?)```", PAGES[0].read_text(), re.S)
    return [block for block in blocks if not block.startswith("make ")]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


def test_the_examples_lead_to_a_ranked_list(tmp_path):
    port, path = free_port(), f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    script = "set -e; trap 'kill $!; wait' EXIT\n" + "echo\n".join(examples("sh"))
    settings = {"PATH": path, "CLICKRANK_PORT": port, "CLICKRANK_WORKERS": "1"}
    where = {"cwd": tmp_path, "env": os.environ | settings, "text": True, "timeout": 280}
    printed = subprocess.check_output(["bash", "-c", script.replace("8000", port)], **where)
    reply = json.loads(re.search(r'^\{"request_id.*', printed, re.M)[0])
    assert [ad["id"] for ad in reply["ranked"]] == ["a2", "a1"]
    assert (tmp_path / "scored.csv").exists()
    assert (tmp_path / "report.html").exists()
    (python,) = examples("python")
    assert "'probability'" in subprocess.check_output([sys.executable, "-c", python], **where)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
