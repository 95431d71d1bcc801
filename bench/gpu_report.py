"""Writes the tables (.md) and the chart (.svg) beside the results of bench/gpu.py. It needs no GPU.

python bench/gpu_report.py RESULTS.json
"""

import argparse
from pathlib import Path

from common import markdown_table
from gpu_rows import MODELS, Figure, Results

PEERS = {"eager": "PyTorch, fp32", "cudnn": "cuDNN", "compile": "torch.compile", "trtexec": "TensorRT"}
OURS = {"ingot": "Ingot", "mma": "Ingot, mma.sync", "int8": "Ingot, int8", "fp8": "Ingot, fp8"}
COLOURS = {"ingot": "#d9730d", "mma": "#f0b77e", "int8": "#8a4508", "fp8": "#4d2604"}
WHOLE_CALL = {"resident_ms": "Resident", "transfer_ms": "Transfer alone", "copy_ms": "Copied", "mapped_ms": "Mapped"}
BUILDS = {"cold_s": "Cold build, s", "warm_s": "With cached kernels, s", "first_result_ms": "Plan to first result, ms"}

Figures = dict[str, Figure]


def names_of(row: str) -> list[str]:
    model, batch, *precision = row.split(":")
    return [", ".join([MODELS[model].title, *precision]), batch]


def value(figures: Figures, column: str, key: str = "ms") -> float | None:
    """None if it was not measured, or failed."""
    figure = figures.get(column, {})
    return None if "failure" in figure else figure.get(key)


def times_faster(figures: Figures, column: str) -> float | None:
    """Than the fastest peer."""
    peers = [ms for peer in PEERS if (ms := value(figures, peer))]
    return min(peers) / ours if peers and (ours := value(figures, column)) else None


def cell(figures: Figures, column: str, key: str = "ms") -> str:
    if (number := value(figures, column, key)) is None:
        return "failed" if column in figures else ""
    return f"{number:.0f}" if number >= 99.95 else f"{number:.3f}" if number < 1 else f"{number:#.3g}"


def present(columns: dict[str, str], results: Results) -> dict[str, str]:
    return {name: title for name, title in columns.items() if any(name in row for row in results.rows.values())}


def speed_table(results: Results) -> str:
    peers, ours = present(PEERS, results), present(OURS, results)
    headings = ["Model", "Batch", *peers.values()]
    headings += [heading for title in ours.values() for heading in (title, "Times faster")]
    rows = []
    for row, figures in results.rows.items():
        cells = names_of(row) + [cell(figures, peer) for peer in peers]
        for column in ours:
            ratio = times_faster(figures, column)
            cells += [cell(figures, column), f"{ratio:.2f}" if ratio else ""]
        error = value(figures, "ingot", "error")
        rows.append([*cells, "" if error is None else f"{error:.0e}"])
    return markdown_table([*headings, "Error"], rows)


def detail_table(results: Results, column: str, parts: dict[str, str]) -> str:
    rows = [
        names_of(row) + [cell(figures, column, key) for key in parts]
        for row, figures in results.rows.items()
        if column in figures
    ]
    return markdown_table(["Model", "Batch", *parts.values()], rows) if rows else ""


def write_tables(results: Results) -> str:
    tables = [speed_table(results), detail_table(results, "calls", WHOLE_CALL), detail_table(results, "builds", BUILDS)]
    text = "\n".join([f"{results.machine['device']}, in milliseconds.\n", *filter(None, tables)])
    results.path.with_suffix(".md").write_text(text)
    return text


def write_chart(results: Results) -> None:
    """Nothing is drawn until a row has both Ingot and a peer."""
    rows = {row: figures for row, figures in results.rows.items() if times_faster(figures, "ingot")}
    if not rows:
        return
    import matplotlib
    from matplotlib.figure import Figure as Chart

    matplotlib.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "ingot", "font.size": 10}
    columns = [column for column in OURS if any(times_faster(figures, column) for figures in rows.values())]
    chart = Chart(figsize=(8, 1.3 + len(rows) * (0.16 + 0.16 * len(columns))), layout="constrained")
    axes, thickness = chart.subplots(), 0.8 / len(columns)
    for place, column in enumerate(columns):
        ratios = [times_faster(figures, column) or 0 for figures in rows.values()]
        centres = [index - 0.4 + (place + 0.5) * thickness for index in range(len(rows))]
        bars = axes.barh(centres, ratios, thickness, color=COLOURS[column], label=OURS[column])
        axes.bar_label(bars, [f"{ratio:.2f}×" if ratio else "" for ratio in ratios], padding=3, fontsize=9)
    axes.axvline(1, color="#333333", linewidth=1, linestyle="--", label="Fastest peer")
    axes.set_yticks(range(len(rows)), ["{}, batch {}".format(*names_of(row)) for row in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.margins(x=0.1)
    axes.set_xlabel(f"Times faster than the fastest peer ({results.machine['device']})")
    axes.spines[["top", "right"]].set_visible(False)
    chart.legend(loc="outside upper center", ncols=len(columns) + 1, frameon=False)
    chart.savefig(results.path.with_suffix(".svg"), metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("results", type=Path)
    results = Results(path := parser.parse_args().results)
    if not results.rows:
        parser.error(f"there are no results in {path}")
    print(write_tables(results))
    write_chart(results)


if __name__ == "__main__":
    main()
