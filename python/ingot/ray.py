"""Runs a model over a Ray Data dataset, with one engine in each actor. It needs the extra `ingot-engine[ray]`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import ray
from ray.data import ActorPoolStrategy, Dataset

from . import Classifier, Engine, Error, Options
from ._options import Path

Batch = dict[str, np.ndarray]


@dataclass(frozen=True)
class Actors:
    """The pool that runs a model."""

    count: int | None = None
    """By default the pool grows with the work, up to what the cluster has."""
    gpus: float = 0
    """For each actor; a fraction lets several share a GPU. With none, the engines run on the CPU."""
    cpus: int = 1
    """For each actor, and the number of its engine's threads."""

    def resources(self) -> dict[str, Any]:
        return {"num_cpus": self.cpus} | ({"num_gpus": self.gpus} if self.gpus else {})

    def engine_options(self) -> Options:
        return {"device": "cuda" if self.gpus else "cpu", "threads": self.cpus}


def run(
    dataset: Dataset,
    model: Engine | Path,
    *,
    columns: Mapping[str, str] | None = None,
    batch_size: int = 32,
    actors: Actors | None = None,
) -> Dataset:
    """Gives a dataset in which each row has the model's outputs, by name, in place of its inputs.

    A row is one sample, with no batch axis. `columns` maps an input's name to its column, if that has another name.
    """
    engine = _as_engine(model)
    names = [binding.name for binding in engine.inputs]
    if unknown := set(columns or {}).difference(names):
        raise Error(f"there is no input {min(unknown)!r}; the inputs are {names}")
    columns = {name: (columns or {}).get(name, name) for name in names}
    return _map(dataset, _Runner, engine, batch_size, actors, columns=columns)


def classify(
    dataset: Dataset,
    model: Engine | Path,
    *,
    column: str = "bytes",
    top: int = 5,
    batch_size: int = 32,
    actors: Actors | None = None,
) -> Dataset:
    """Gives a dataset in which each row has `classes`, `labels`, `scores` and `error` in place of its image.

    `column` holds files' bytes, paths or RGB pixels. The plan must hold the preprocessing. An image that cannot be
    read keeps its row, with the reason in `error` and no classes.
    """
    engine = _as_engine(model)
    Classifier(engine).classify_batch([], top)  # fails here, rather than in every actor
    return _map(dataset, _ImageClassifier, engine, batch_size, actors, column=column, top=top)


def _as_engine(model: Engine | Path) -> Engine:
    return model if isinstance(model, Engine) else Engine.open(model, device="cpu", tune=False)


def _tune(plan: bytes, options: Options) -> bytes:
    return Engine.deserialize(plan, **options).serialize()


def _map(
    dataset: Dataset, worker: type, engine: Engine, batch_size: int, actors: Actors | None, **given: Any
) -> Dataset:
    """One task tunes the plan, on hardware like the actors', which the driver may lack. Each actor only loads it."""
    actors = actors or Actors()
    if batch_size < 1:
        raise Error(f"the batch size is {batch_size}; expected at least 1")
    tuning = actors.engine_options()
    fixed_batch = _fixed_batch(engine)
    if fixed_batch is None and all(None not in binding.default_shape[1:] for binding in engine.inputs):
        tuning["shapes"] = [{b.name: [batch_size, *filter(None, b.default_shape[1:])] for b in engine.inputs}]
    plan = ray.remote(**actors.resources())(_tune).remote(engine.serialize(), tuning)
    ray.get(plan)  # the pool could otherwise take all the resources that the task is waiting for
    return dataset.map_batches(
        worker,
        batch_size=batch_size,
        batch_format="numpy",
        compute=ActorPoolStrategy(size=actors.count) if actors.count else ActorPoolStrategy(min_size=1),
        fn_constructor_kwargs={"shipment": _Shipment(plan, actors.engine_options()), **given},
        udf_modifying_row_count=False,
        **actors.resources(),
    )


def _fixed_batch(engine: Engine) -> int | None:
    for binding in engine.inputs:
        if not binding.shape:
            raise Error(f"input {binding.name!r} is a scalar, so it cannot take a batch of rows")
    return next((binding.shape[0] for binding in engine.inputs if binding.shape[0] is not None), None)


@dataclass(frozen=True)
class _Shipment:
    """A plan in the object store, where a restarted actor finds it too."""

    plan: ray.ObjectRef
    options: Options

    def load(self) -> Engine:
        return Engine.deserialize(ray.get(self.plan), **self.options | {"tune": False})


def _column(batch: Batch, name: str) -> np.ndarray:
    if name not in batch:
        raise Error(f"there is no column {name!r}; the columns are {list(batch)}")
    return batch[name]


def _replace(batch: Batch, used: list[str], results: Mapping[str, Any]) -> dict[str, Any]:
    kept = {name: values for name, values in batch.items() if name not in used}
    if clashing := kept.keys() & results.keys():
        raise Error(f"the dataset has a column {min(clashing)!r} already; rename it")
    return {**kept, **results}


class _Runner:
    def __init__(self, shipment: _Shipment, columns: dict[str, str]) -> None:
        engine = shipment.load()
        self.context = engine.create_context()
        self.fixed_batch = _fixed_batch(engine)
        self.columns = columns

    def __call__(self, batch: Batch) -> dict[str, Any]:
        inputs = {name: self.stacked(batch, column) for name, column in self.columns.items()}
        rows = len(next(iter(inputs.values())))
        size = self.fixed_batch or rows
        # A fixed batch takes the rows in turns, and the last turn is filled up with its last row.
        turns = []
        for start in range(0, rows, size):
            end = start + size
            taken = slice(start, end) if end <= rows else np.arange(start, end).clip(max=rows - 1)
            turns.append(self.context.run({name: values[taken] for name, values in inputs.items()}))
        for name, values in turns[0].items():
            if values.shape[:1] != (size,):
                raise Error(f"output {name!r} is {values.shape} for {size} rows, so it does not have a part for each")
        outputs = {name: np.concatenate([turn[name] for turn in turns])[:rows] for name in turns[0]}
        return _replace(batch, list(self.columns.values()), outputs)

    @staticmethod
    def stacked(batch: Batch, column: str) -> np.ndarray:
        values = _column(batch, column)
        if values.dtype != object:
            return values
        if len(shapes := {np.shape(row) for row in values}) > 1:
            raise Error(f"column {column!r} has rows of the shapes {sorted(shapes)}; pad them, or use batch_size=1")
        return np.stack(list(values))


class _ImageClassifier:
    def __init__(self, shipment: _Shipment, column: str, top: int) -> None:
        self.classifier = Classifier(shipment.load())
        self.column = column
        self.top = top

    def __call__(self, batch: Batch) -> dict[str, Any]:
        rows = self.classifier.classify_batch(_column(batch, self.column), self.top)
        results = {
            "classes": pa.array([[each.class_index for each in best] for best, _ in rows], pa.list_(pa.int64())),
            "labels": pa.array([[each.label for each in best] for best, _ in rows], pa.list_(pa.string())),
            "scores": pa.array([[each.score for each in best] for best, _ in rows], pa.list_(pa.float32())),
            "error": pa.array([error for _, error in rows], pa.string()),
        }
        return _replace(batch, [self.column], results)
