"""Which networks the sweep runs, and in which way each."""

import dataclasses
import random
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Case:
    network: str
    precision: str = "fp16"
    batch: int = 1
    is_tuned: bool = False
    # Whether it runs the kernels of Jetson and RTX cards, in place of the GPU's own.
    is_compute_80: bool = False
    runs: int = 2

    def __str__(self) -> str:
        words = [self.network, self.precision, f"batch={self.batch}", f"runs={self.runs}"]
        return ":".join(words + ["tuned"] * self.is_tuned + ["compute_80"] * self.is_compute_80)


def parse_case(text: str) -> Case:
    """The opposite of `str`. Words that are left out keep their defaults."""
    network, *words = text.split(":")
    case = Case(network)
    for word in words:
        match word.partition("="):
            case ("fp16" | "tf32" | "fp32", "", ""):
                case = dataclasses.replace(case, precision=word)
            case ("tuned", "", ""):
                case = dataclasses.replace(case, is_tuned=True)
            case ("compute_80", "", ""):
                case = dataclasses.replace(case, is_compute_80=True)
            case ("batch", "=", number):
                case = dataclasses.replace(case, batch=int(number))
            case ("runs", "=", number):
                case = dataclasses.replace(case, runs=int(number))
            case _:
                raise ValueError(f"'{word}' in '{text}' is not a precision, tuned, compute_80, batch=N or runs=N")
    return case


def listed_networks(is_short: bool) -> list[str]:
    networks = []
    for line in Path(__file__).with_name("networks.txt").read_text().splitlines():
        family, *members = line.split()
        if family == "#" or (is_short and not family.startswith("*")):
            continue
        networks += members[:1] if is_short else members
    return networks


def spread_case(network: str, seed: int) -> Case:
    """One way of running the network. Tuning takes most of the time, so few get it."""
    draw = random.Random(f"{network} {seed}")
    return Case(
        network,
        precision="fp32" if draw.random() < 0.25 else "fp16",
        batch=3 if draw.random() < 0.4 else 1,
        is_tuned=draw.random() < 0.1,
        is_compute_80=draw.random() < 0.3,
    )
