"""Seeded programs of nested branches and loops, over vectors whose lengths depend on sizes and on data.

INGOT_TEST_PROGRAMS=N runs N of them.
"""

import itertools
import os
import random

import pytest
from oracle import compare

TYPES = {"V": "float[]", "N": "int64", "B": "bool", "S": "seq(float[])"}
CONSTANTS = """int64 zero = {0}, int64 one = {1}, int64 three = {3}, int64 last = {-1}, int64[1] first = {0},
    int64[1] most = {11}, float prime = {17}, float half = {8}, bool yes = {1}"""

# The kind that each makes, as y. A capital stands for an earlier value of a kind: vector, number, boolean, sequence.
# Elements stay small whole numbers, so that no rounding can tip a condition, and no sequence is empty.
STEPS = [
    ("V", "{y} = Concat <axis = 0> ({V}, {W})"),
    ("V", "{a} = Concat <axis = 0> ({V}, {W})  {y} = Slice({a}, first, most)"),
    ("V", "{a} = Unsqueeze({N}, first)  {y} = Slice({V}, {a}, most)"),
    ("V", "{a} = Unsqueeze({N}, first)  {y} = Slice({V}, first, {a})"),
    ("V", "{a} = Less({V}, half)  {y} = Compress({V}, {a})"),
    ("V", "{a} = ReduceSum <keepdims = 0> ({V})  {b} = Add({W}, {a})  {y} = Mod <fmod = 1> ({b}, prime)"),
    ("V", "{a} = Mod({N}, three)  {b} = Range(zero, {a}, one)  {y} = Cast <to = 1> ({b})"),
    ("V", "{y} = SequenceAt({S}, last)"),
    ("V", "{a} = ConcatFromSequence <axis = 0> ({S})  {y} = Slice({a}, first, most)"),
    ("N", "{y} = Size({V})"),
    ("N", "{y} = Sub({N}, {M})"),
    ("N", "{y} = SequenceLength({S})"),
    ("N", "{a} = ReduceSum <keepdims = 0> ({V})  {b} = Cast <to = 7> ({a})  {y} = Mod({b}, three)"),
    ("B", "{y} = Less({N}, {M})"),
    ("B", "{a} = Size({V})  {y} = Less({a}, three)"),
    ("S", "{y} = SequenceInsert({S}, {V})"),
    ("S", "{a} = SequenceInsert({S}, {V}, zero)  {y} = SequenceErase({a})"),
    ("S", "{y} = SequenceConstruct({V}, {W})"),
]


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.names = (f"v{number}" for number in itertools.count())

    def pick(self, seen, kind):
        return self.random.choice([name for name, its in seen.items() if its == kind][-3:])

    def declare(self, kinds):
        return {next(self.names): kind for kind in kinds}

    def graph(self, inputs, kinds, seen, depth, stacks=False):
        """Its signature and its body. With `stacks`, it also returns a float scalar."""
        seen = seen | inputs
        lines = [self.statement(seen, depth) for _ in range(self.random.randint(2, 6))]
        outputs = self.declare(kinds)
        lines += [f"{name} = Identity({self.pick(seen, kind)})" for name, kind in outputs.items()]
        if stacks:
            outputs |= self.declare("V")
            lines.append(f"{list(outputs)[-1]} = ReduceSum <keepdims = 0> ({self.pick(seen, 'V')})")
        takes, gives = (", ".join(f"{TYPES[kind]} {name}" for name, kind in each.items()) for each in (inputs, outputs))
        return f"({takes}) => ({gives})", "{ " + "\n".join(lines) + " }"

    def statement(self, seen, depth):
        kinds = "".join(self.random.choices("VVVNS", k=self.random.randint(1, 3)))
        operands = {letter: self.pick(seen, kind) for letter, kind in zip("VWNMBS", "VVNNBS", strict=True)}
        chance = self.random.random() if depth > 0 else 1
        if chance < 0.2:
            first, second = (" ".join(self.graph({}, kinds, seen, depth - 1)) for _ in range(2))
            node = f"If({operands['B']}) <then_branch = a {first}, else_branch = b {second}>"
        elif chance < 0.45:
            body = " ".join(self.graph(self.declare("NB" + kinds), "B" + kinds, seen, depth - 1, stacks=True))
            state = ", ".join(self.pick(seen, kind) for kind in kinds)
            node, kinds = f"Loop(three, yes, {state}) <body = step {body}>", kinds + "V"
        else:
            kind, step = self.random.choice(STEPS)
            a, b, y = itertools.islice(self.names, 3)
            seen[y] = kind
            return step.format(a=a, b=b, y=y, **operands)
        results = self.declare(kinds)
        seen |= results
        return f"{', '.join(results)} = {node}"


@pytest.mark.parametrize("seed", range(int(os.environ.get("INGOT_TEST_PROGRAMS", "40"))))
def test_random_program(device, seed):
    writer = Writer(seed)
    signature, body = writer.graph({}, "VVNS", {"x": "V", "z": "V", "count": "N", "flag": "B", "both": "S"}, depth=2)
    start = "{ x = Cast <to = 1> (i)  z = Cast <to = 1> (j)  both = SequenceConstruct(x, z) "
    inputs = "(int32[n] i, int32[4] j, int64 count, bool flag)"
    graph = f"{inputs}{signature.removeprefix('()')} <{CONSTANTS}> {start}{body[1:]}"
    ranges = {"i": range(17), "j": range(17), "count": range(-2, 5)}
    compare(device, graph, [ranges | {"n": n} for n in (3, 1, 0, 6)], tolerance=0)
