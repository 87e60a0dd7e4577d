import json

import jax
from matplotlib.figure import Figure
from ml_collections import ConfigDict

from experiments.common import report, runner
from experiments.common.report import Heading, Picture, Table


def experiment(workdir):
    config = ConfigDict({"seed": 7})
    runner.record(config, workdir)
    result = runner.step(workdir / "result.json", lambda: (1, 2))
    report.write_table(workdir / "t.md", ["a", "b"], [result])
    report.write_figure(workdir / "a b.png", Figure((1, 1)))
    parts = [Heading("$x$"), "On <b>.", Table("t.md"), Picture("a b.png", "A *star*.")]
    report.write(config, workdir, "Title", parts)
    return result


def test_a_report_has_its_parts_in_order_as_plain_text_and_then_the_record(tmp_path):
    experiment(tmp_path)
    *blocks, record = (tmp_path / "report.md").read_text().strip().split("\n\n")
    assert blocks == [
        "# Title",
        r"## \$x\$",
        r"On \<b\>.",
        "| a | b |\n| --- | --- |\n| 1 | 2 |",
        "![a b.png](a%20b.png)",
        r"*A \*star\*.*",
        "## The run",
    ]
    record = json.loads(record.strip("`").removeprefix("json"))
    assert record == json.loads((tmp_path / "run.json").read_text())
    assert record["config"] == {"seed": 7}
    assert record["versions"]["jax"] == jax.__version__


def test_other_processes_get_results_and_write_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(jax, "process_index", lambda: 1)
    assert experiment(tmp_path) == [1, 2]
    assert not list(tmp_path.iterdir())
