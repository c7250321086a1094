import json
import re
import shlex

from clickrank.serving.predictor import load


def test_the_demo_gives_two_users_different_orders(cli, tmp_path, monkeypatch):
    predictors = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("clickrank.cli.demo.ROWS", 30_000)
    monkeypatch.setattr(
        "clickrank.api.server.run", lambda settings, _: predictors.append(load(settings.store))
    )
    ended = cli("demo", "--port", 0)
    *bodies, ruled = [
        json.loads(shlex.split(line)[-1]) for line in re.findall("curl .*", ended.out)
    ]
    firsts = {predictors[0].rank(**body)[0]["id"] for body in bodies}
    assert len(firsts) == 2 and not list(tmp_path.iterdir())
    slate = predictors[0].rank(**ruled)
    assert slate and all(f"{ad['id']} pays {ad['price']:.2f}" in ended.out for ad in slate)
    assert len(re.findall(r"Learnt .* until .* is live", ended.err)) == 2
