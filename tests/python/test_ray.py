import os
import signal
import tempfile
from pathlib import Path

import numpy as np
import pytest

# The cluster stays on the loopback interface, and reports to no one. Ray reads these when it is imported.
os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0")
ray = pytest.importorskip("ray")

import ingot  # noqa: E402
import ingot.ray  # noqa: E402

DOUBLE = "(float[{0}, 4] x) => (float[{0}, 4] y) {{ y = Add(x, x) }}"
HAS_GPU = ingot._native.cuda_device_count() > 0


@pytest.fixture(scope="module", autouse=True)
def cluster():
    # The folder's name is short, as Ray's sockets go in it.
    with (
        tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as home,
        pytest.MonkeyPatch.context() as patch,
    ):
        # Without this file, Ray asks the clouds' metadata services where it is, even with its statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
        patch.setenv("HOME", home)
        ray.init(
            address="local",
            num_cpus=3,
            num_gpus=int(HAS_GPU),
            resources={"TPU": 0},
            object_store_memory=100 << 20,
            include_dashboard=False,
            _temp_dir=home,
        )
        yield
        ray.shutdown()


def samples(count, blocks):
    rows = [{"id": row, "values": row * np.float32([1, 2, 3, 4])} for row in range(count)]
    return ray.data.from_items(rows, override_num_blocks=blocks)


def check(rows, count):
    assert sorted(row["id"] for row in rows) == list(range(count))
    for row in rows:
        assert row.keys() == {"id", "y"} and list(row["y"]) == [2 * row["id"] * factor for factor in (1, 2, 3, 4)]


def test_no_row_is_lost_or_doubled_when_an_actor_is_killed(model, tmp_path, monkeypatch):
    class Doomed(ingot.ray._Runner):
        """The first actor to finish its third batch is killed there, in the middle of a block."""

        batches = 0

        def __call__(self, batch):
            (tmp_path / f"actor-{os.getpid()}").touch()
            result = super().__call__(batch)
            self.batches += 1
            if self.batches == 3:
                try:
                    (tmp_path / "victim").mkdir()
                except FileExistsError:
                    return result
                os.kill(os.getpid(), signal.SIGKILL)
            return result

    monkeypatch.setattr(ingot.ray, "_Runner", Doomed)
    path = model(DOUBLE.format("N"))
    results = ingot.ray.run(
        samples(400, blocks=8), path, columns={"x": "values"}, batch_size=10, actors=ingot.ray.Actors(2)
    )
    path.unlink()  # the actors have only the plan
    check(results.take_all(), 400)
    assert (tmp_path / "victim").exists() and len(list(tmp_path.glob("actor-*"))) >= 2


@pytest.mark.parametrize(
    "gpus", [0, pytest.param(0.5, marks=pytest.mark.skipif(not HAS_GPU, reason="there is no GPU"))]
)
def test_a_fixed_batch_takes_any_number_of_rows(model, gpus):
    engine = ingot.Engine.open(model(DOUBLE.format(4)), device="cpu")
    actors = ingot.ray.Actors(1, gpus=gpus)
    check(
        ingot.ray.run(samples(23, blocks=1), engine, columns={"x": "values"}, batch_size=10, actors=actors).take_all(),
        23,
    )


def test_a_bad_image_keeps_its_row(colours, png):
    engine = ingot.Engine.open(colours, preprocessing="inception", labels=["red", "green", "blue"])
    files = {"red": png("red"), "cut": png("red")[:50], "blue": png("blue"), "none": None}
    images = ray.data.from_items([{"path": name, "bytes": file} for name, file in files.items()], override_num_blocks=1)
    rows = {row["path"]: row for row in ingot.ray.classify(images, engine, top=1, batch_size=3).take_all()}
    assert {name: (list(row["labels"]), bool(row["error"])) for name, row in rows.items()} == {
        "red": (["red"], False),
        "blue": (["blue"], False),
        "cut": ([], True),
        "none": ([], True),
    }
    assert list(rows["blue"]["classes"]) == [2]
    assert rows["blue"]["scores"][0] == pytest.approx(np.e / (np.e + 2 / np.e))


def test_mistakes_show_before_any_actor_starts(model, colours):
    with pytest.raises(ingot.Error, match="no preprocessing"):
        ingot.ray.classify(samples(1, 1), colours)
    with pytest.raises(ingot.Error, match="no input 'z'"):
        ingot.ray.run(samples(1, 1), colours, columns={"z": "values"})
    with pytest.raises(ingot.Error, match="scalar"):
        ingot.ray.run(samples(1, 1), model("(float x) => (float y) { y = Neg(x) }"))
