import json
import os
import re
from pathlib import Path

BRANCHES = """(float[1, 8, 7, 7] x) => (float[1, 16, 3, 3] y) {
    stem = MaxPool<kernel_shape = [2, 2]>(x)
    a = MaxPool<kernel_shape = [2, 2]>(stem)
    b = AveragePool<kernel_shape = [2, 2]>(stem)
    joined = Concat<axis = 1>(a, b)
    y = MaxPool<kernel_shape = [3, 3]>(joined)
}"""


def report_in(page):
    return json.loads(re.search(r'<script id="report"[^>]*>(.*?)</script>', page)[1])


def test_the_page_holds_the_graph_the_times_and_the_memory(ingot, model):
    (report,) = ingot.json("inspect", model(BRANCHES), "--html", "page.html")
    page = Path("page.html").read_text()
    assert report_in(page) == report
    assert not re.search(r"\b(src|href)=|url\(|@import|@\w+\.(js|css)@", page)

    *_, left, right, last = (step for step in report["steps"] if "pooling" in step["kind"])
    assert left["reads"] == right["reads"] and left["writes"] == right["writes"] == last["reads"]
    joined = report["blocks"][last["reads"][0]]
    assert joined["bytes"] >= 16 * 25 * 2 and joined["offset"] + joined["bytes"] <= report["arena_bytes"]
    assert report["blocks"][report["steps"][0]["reads"][0]] == {"binding": "x", "bytes": 8 * 49 * 4, "offset": None}
    assert all(step["ms"] > 0 for step in report["steps"])


def test_names_from_a_model_cannot_become_markup(ingot):
    name = "</script><!--<script>REPORT"
    Path("net.prototxt").write_text(
        f'input: "x" input_shape {{ dim: [1, 3] }} layer {{ name: "{name}" type: "ReLU" bottom: "x" top: "y" }}'
    )
    page = ingot("inspect", "net.prototxt", "--random-weights", "--html").stdout
    assert name not in page and report_in(page)["steps"][0]["name"] == name


def test_the_page_replaces_only_pages(ingot, model):
    path = model(BRANCHES)
    before = path.read_bytes()
    assert "is not a web page" in ingot.error("inspect", path, "--html", path)
    assert path.read_bytes() == before
    assert "cannot write" in ingot.error("inspect", path, "--html", "absent/page.html")
    for _ in range(2):
        assert ingot("inspect", path, "--html", "page.html").stdout == ""
    free = model("(float[N, L] x) => (float[N, L] y) { y = Relu(x) }")
    assert "--shape" in ingot.error("inspect", free, "--html", "other.html")
    assert os.listdir() == ["page.html"]


def test_the_steps_after_a_size_that_the_data_decides_are_listed_and_timed(ingot, model):
    path = model(
        """(float[64] x) => (float[1, N] y) {
            found = NonZero(x)
            picked = Gather(x, found)
            y = Sigmoid(picked)
        }"""
    )
    (report,) = ingot.json("inspect", path)
    last = report["steps"][-1]
    assert any("y" in step["name"].split(" + ") and "gather" in step["kind"] for step in report["steps"])
    assert last["ms"] > 0 and report["blocks"][last["writes"][0]]["binding"] == "y"
