"""Sequences and optionals, which the importer spells in tensors."""

import numpy as np
import pytest

NUMBERS = {"zero": 0, "one": 1, "two": 2, "last": -1, "yes": True}


@pytest.mark.parametrize("size", ["7", "n"])
@pytest.mark.parametrize("split", ["(x, two)", "(x, sizes)", "(x)", "<keepdims = 0> (x)"])
def test_split_to_sequence(net, normal, size, split):
    call = f"<axis = 1, {split[1:]}" if split.startswith("<") else f"<axis = 1> {split}"
    graph = f"""(float[2, {size}, 3] x, int64 i) => (float[] a, float[] b, int64 count, float[] whole) {{
        parts = SplitToSequence {call}
        a = SequenceAt(parts, last)
        count = SequenceLength(parts)
        second_last = Sub(count, two)
        b = SequenceAt(parts, second_last)
        whole = ConcatFromSequence <axis = 1> (parts)
    }}"""
    net(graph, sizes=[1, 4, 2], **NUMBERS).check(x=normal(2, 7, 3), i=np.array(1))


def test_a_list_is_edited_and_stacked(net, normal):
    graph = """(float[2, 3] a, float[2, 3] b, int64 i) => (float[] stack, float[] chosen) {
        empty = SequenceEmpty()
        s1 = SequenceInsert(empty, a)
        s2 = SequenceInsert(s1, b, zero)
        c = Add(a, b)
        s3 = SequenceInsert(s2, c, last)
        s4 = SequenceInsert(s3, b)
        s5 = SequenceErase(s4, zero)
        stack = ConcatFromSequence <axis = -1, new_axis = 1> (s5)
        chosen = SequenceAt(s5, i)
    }"""
    net(graph, **NUMBERS).check(a=normal(2, 3), b=normal(2, 3), i=np.array(-2))


def test_a_list_among_the_outputs_becomes_its_items(net, normal):
    a, b = normal(2), normal(3)
    net("(float[2] a, float[3] b) => (seq(float[]) y) { y = SequenceConstruct(b, a) }").check([b, a], a=a, b=b)


APPEND_ROW = "item = Gather(x, i) longer = SequenceInsert(items, item)"
APPEND_TWO = "item = Gather(x, i) other = Neg(item) s = SequenceInsert(items, item) longer = SequenceInsert(s, other)"
APPEND_RAGGED = """row = Gather(x, i) end = Add(i, ones) item = Slice(row, zeros, end, ones)
    longer = SequenceInsert(items, item)"""
READ_LAST = (
    "before = SequenceAt(items, last) row = Gather(x, i) item = Add(before, row) longer = SequenceInsert(items, item)"
)
REPLACE = "before = SequenceAt(items, zero) row = Gather(x, i) item = Mul(before, row) longer = SequenceConstruct(item)"


@pytest.mark.parametrize(
    ("start", "body", "use"),
    [
        ("SequenceEmpty()", APPEND_ROW, "axis = 1, new_axis = 1"),
        ("SequenceEmpty()", APPEND_ROW, "axis = 1"),
        ("SequenceEmpty()", APPEND_RAGGED, "axis = -1"),
        ("SequenceConstruct(first)", APPEND_RAGGED, "axis = 1"),
        ("SequenceConstruct(first)", APPEND_TWO, "axis = 0, new_axis = 1"),
        ("SequenceConstruct(first)", READ_LAST, "axis = 0"),
        ("SequenceConstruct(first)", REPLACE, "axis = 0"),
    ],
)
def test_a_loop_carries_a_sequence(net, normal, start, body, use):
    graph = f"""(float[4, 2, 5] x, int64 steps) => (float[] y, float total, int64[] counters) {{
        start = {start}
        list, total, counters = Loop(steps, yes, start, half) <body = step (
            int64 i, bool go, seq(float[]) items, float sum
        ) => (bool again, seq(float[]) longer, float next, int64 counter) {{
            again = Identity(go)
            next = Add(sum, sum)
            counter = Identity(i)
            {body}
        }}>
        y = ConcatFromSequence <{use}> (list)
    }}"""
    constants = {"first": normal(2, 5), "half": 0.5, "zeros": [0], "ones": [1]}
    net(graph, **constants, **NUMBERS).check(x=normal(4, 2, 5), steps=np.array(3))


def test_a_loop_reads_an_outer_sequence(net, normal):
    graph = """(float[n, 3] x) => (float[] y) {
        rows = SplitToSequence <keepdims = 0> (x)
        count = SequenceLength(rows)
        y = Loop(count, yes, start) <body = step (int64 i, bool go, float[3] sum) => (bool again, float[3] next) {
            again = Identity(go)
            row = SequenceAt(rows, i)
            next = Sub(row, sum)
        }>
    }"""
    net(graph, start=normal(3), **NUMBERS).check(x=normal(4, 3))


@pytest.mark.parametrize("flag", [True, False])
def test_branches_give_sequences_and_optionals(net, normal, flag):
    graph = """(bool flag, float[2] x) => (float[] joined, float[] y) {
        pair, maybe = If(flag) <
            then_branch = a () => (seq(float[]) s, optional(float[2]) o) {
                twice = Add(x, x) s = SequenceConstruct(x, twice) o = Optional(twice) },
            else_branch = b () => (seq(float[]) t, optional(float[2]) p) {
                less = Neg(x) t = SequenceConstruct(less, x) p = Optional() }>
        joined = ConcatFromSequence <axis = 0> (pair)
        is_there = OptionalHasElement(maybe)
        y = If(is_there) <
            then_branch = c () => (float[2] u) { u = OptionalGetElement(maybe) },
            else_branch = d () => (float[2] v) { v = Identity(x) }>
    }"""
    x = normal(2)
    expected = [np.concatenate([x, 2 * x]), 2 * x] if flag else [np.concatenate([-x, x]), x]
    net(graph).check(expected, flag=np.array(flag), x=x)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("s = SequenceConstruct(x) y = SequenceAt(s, two)", "position 2 is outside a sequence of 1"),
        ("s = SequenceConstruct(x) y = Relu(s)", "it reads 's', a sequence or an optional"),
        ("s = SequenceEmpty() y = ConcatFromSequence <axis = 0> (s)", "the sequence is empty"),
        ("y = SequenceAt(x, zero)", "input 'x' must be a sequence"),
        ("y = SplitToSequence(x, two)", "output 'y' is not a tensor, nor a sequence of a fixed length"),
        ("o = Optional() y = OptionalGetElement(o)", "the optional has no value"),
    ],
)
def test_misuse_is_named(net, normal, nodes, message):
    assert message in net(f"(float[n] x) => (float[] y) {{ {nodes} }}", **NUMBERS).error(x=normal(4))
