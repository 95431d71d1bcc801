"""Choosing tactics, by a selector and through a timing cache."""

import json
import re

import numpy as np
import pytest
import tensorrt as trt
from workshop import Workshop, assert_near, random

X = random(1, 32, 12, 12)
KERNEL = random(32, 32, 3, 3) / 16


def convolving():
    w = Workshop()
    layer = w.network.add_convolution_nd(w.input(X), 32, (3, 3), KERNEL)
    layer.name = "conv"
    w.mark(layer)
    return w


def tactics_in(engine):
    layers = json.loads(engine.create_engine_inspector().get_engine_information(trt.LayerInformationFormat.JSON))
    return [layer["TacticName"] for layer in layers["Layers"]]


def assert_right(w, engine):
    windows = np.lib.stride_tricks.sliding_window_view(X, (3, 3), (2, 3))
    expected = np.einsum("nchwij,kcij->nkhw", windows, KERNEL)
    assert_near(w.run(context=engine.create_execution_context()), expected, 1e-4)


class Selector(trt.IAlgorithmSelector):
    def __init__(self, select):
        self.select, self.offered = select, {}

    def select_algorithms(self, context, choices):
        self.offered[context.name] = [choice.algorithm_variant.tactic for choice in choices]
        return self.select(self.offered[context.name])

    def report_algorithms(self, contexts, choices):
        self.reported = dict(
            zip((context.name for context in contexts), zip(contexts, choices, strict=True), strict=True)
        )


def test_a_selector_decides_and_is_told_of_each_step():
    listings = []
    for choose in (min, max):
        w = convolving()
        selector = w.config.algorithm_selector = Selector(lambda tactics, by=choose: [tactics.index(by(tactics))])
        engine = w.build()
        assert_right(w, engine)
        chosen = {name: algorithm.algorithm_variant.tactic for name, (_, algorithm) in selector.reported.items()}
        assert chosen == {name: choose(tactics) for name, tactics in selector.offered.items()}
        listings.append(tactics_in(engine))
    assert listings[0] != listings[1]

    context, algorithm = selector.reported["conv"]
    assert (context.num_inputs, context.num_outputs, context.get_shape(1)[1]) == (1, 1, (1, 32, 10, 10))
    assert algorithm.get_algorithm_io_info(0).dtype == trt.float32 and algorithm.timing_msec > 0


def test_an_empty_selection_leaves_the_choice_to_the_build_unless_that_is_forbidden():
    w = convolving()
    w.config.algorithm_selector = Selector(lambda tactics: [])
    assert w.build()
    w.config.set_flag(trt.BuilderFlag.REJECT_EMPTY_ALGORITHMS)
    assert not w.build() and "chose no algorithm" in w.log.text
    w.config.algorithm_selector = Selector(lambda tactics: [len(tactics)])
    with pytest.raises(IndexError, match="select_algorithms gave"):
        w.build()


def test_an_edit_of_the_timing_cache_decides_later_builds():
    w, lines = convolving(), []
    w.log.log = lambda severity, message: lines.append(message)
    cache = w.config.create_timing_cache(b"")
    w.config.set_timing_cache(cache, False)
    w.config.set_flag(trt.BuilderFlag.EDITABLE_TIMING_CACHE)
    first = tactics_in(w.build())
    key, table = re.search(r"op conv\(key: (\w+)\)(.*?)Chosen", "\n".join(lines), re.S).groups()
    (_, chosen), (name, other), *_ = re.findall(r"([^,]+), (0x\w+),", table)
    key = trt.TimingCacheKey.parse(key)
    assert key in cache.queryKeys() and cache.query(key).tacticHash == int(chosen, 16)
    assert cache.update(key, trt.TimingCacheValue(int(other, 16), 1))
    assert not cache.update(trt.TimingCacheKey.parse("0x" + "0" * 32), cache.query(key))

    later = convolving()
    later.config.set_timing_cache(later.config.create_timing_cache(cache.serialize()), False)
    engine = later.build()
    assert name.strip() in set(tactics_in(engine)) - set(first)
    assert_right(later, engine)
