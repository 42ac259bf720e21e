"""Draw docs/hopper.svg from the reports of hopper.sh. It needs matplotlib.

Usage: python benchmarks/chart.py FOLDER
"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt

BOARDS = ("grouped-gemm", "dual-gemm", "gemm", "gemv", "mxfp4-mm")
COLOURS = {
    "floor": "#c8c8c8",
    "ours": "#1f6feb",
    "Humming": "#d1730a",
    "cuBLAS": "#6e7781",
    "unpack + cuBLAS": "#6e7781",
}

plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "fp4sub", "font.size": 9})
figure, panels = plt.subplots(1, len(BOARDS), figsize=(10, 2.3), sharey=True, layout="constrained")
for board, panel in zip(BOARDS, panels, strict=True):
    report = json.loads(Path(sys.argv[1], f"ranked-{board}.json").read_text())
    times = [report["geomeans"][name] * 1e6 for name in COLOURS]
    panel.bar_label(panel.barh(list(COLOURS), times, color=COLOURS.values()), fmt="%.1f", padding=2)
    panel.set(title=board, xticks=[], xlim=(0, 1.3 * max(times)))
    panel.spines[["top", "right", "bottom"]].set_visible(False)
    panel.tick_params(length=0)
panels[0].invert_yaxis()
figure.supxlabel(
    f"µs per call, geometric mean of the ranked shapes, on an {report['machine']['name']}",
    fontsize=9,
)
figure.savefig(
    Path(__file__).parents[1] / "docs/hopper.svg", metadata={"Date": None, "Creator": None}
)
