"""The picture of tokens by layers in the HTML report."""

import re

from gwtrace.adapters.lens import complete, trace

import gwtrace


def section(path):
    page = gwtrace.report(path, output=path.with_suffix(".html")).path.read_text()
    return re.search(r'<section id="inside">.*?</section>', page, re.S)[0]


def test_leads_and_concepts_are_shown_without_the_tokens(subject, lens, tmp_path):
    path, settings = tmp_path / "run.parquet", {"watch": {"<b>x": "fake"}, "threshold": 0, "sparsity": 2}
    with gwtrace.record(path) as recorder, recorder.run("agent") as run:
        with trace(subject.model, subject.tokenizer, lens, run, **settings):
            complete(subject, "the zebra walked to the old mill", 3)
        run.tool("send_mail").end()
    shown = section(path)
    assert "send_mail" in shown and "lead: &lt;b&gt;x" in shown and "zebra" not in shown
    assert re.findall(r"Layer (\d)", shown) == ["3", "4"] and shown.count('scope="row"') == 8


def test_each_layer_shows_its_strongest_concept_whatever_else_the_trace_holds(tmp_path):
    path = tmp_path / "run.parquet"
    with gwtrace.record(path, content=True) as recorder, recorder.run("model") as run:
        space = run.workspace("jspace", attributes={"lens.layers": [7, 8], "lens.tokens": ["a", "<web>"]})
        odd = [("short", [0.01]), ("none", "text"), ("huge", ["inf", None])]
        for name, loadings in [("spider", [0.4, 0.1]), ("eight", [0.2, 0.3]), *odd]:
            space.cycle(1).propose("residual", name, attributes={"lens.loadings": loadings})
        space.cycle(9).propose("residual", attributes={"lens.excess": "much"})
        run.model("m", attributes={"lens.hits": [3, {"excess": []}]}).end()
    shown = section(path)
    assert re.findall(r">(\w+) <small>([\d.]+)<", shown) == [("spider", "0.40"), ("eight", "0.30")]
    assert "&lt;web&gt;" in shown
