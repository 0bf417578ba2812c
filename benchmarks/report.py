"""Print pytest-benchmark's JSON as the tables of docs/benchmarks.md, and draw the chart: report.py JSON PNG."""

import json
import sys
from collections import defaultdict
from pathlib import Path

from matplotlib.figure import Figure

from lssvm_fast.bench._timing import duration

CHARTED = ("LS-SVM fit", "SVM fit", "SVM predict", "Tuning", "Sparse LS-SVM:", "solvers.flr")

groups = defaultdict(list)
for result in json.loads(Path(sys.argv[1]).read_text())["benchmarks"]:
    groups[result["group"]].append(result["extra_info"] | {"seconds": result["stats"]["min"]})

bars = {}
print("| Job | Time | Fastest peer | Its time | Ratio |\n|---|--:|---|--:|--:|")
for group, results in groups.items():
    peers = [result for result in results if result.get("is_baseline")]
    for ours in [result for result in results if result not in peers] if peers else ():
        peer = min(peers, key=lambda result: result["seconds"])
        ratio, job = (
            peer["seconds"] / ours["seconds"],
            group if len(results) - len(peers) == 1 else f"{group}: {ours['name']}",
        )
        ours_took, peer_took = (duration(result["seconds"]).strip() for result in (ours, peer))
        last = f"error {ours['error'] / peer['error']:.2f}" if "error" in ours else f"{ratio:.1f}"
        print(f"| {job} | {ours_took} | {peer['name']} | {peer_took} | {last} |")
        if group.startswith(CHARTED):
            bars[job] = ratio

print("\n| Job | Time | Peak memory |\n|---|--:|--:|")
for group, (result, *_) in groups.items():
    if "megabytes" in result:
        print(f"| {group} | {duration(result['seconds']).strip()} | {result['megabytes']:,} MB |")

jobs = sorted(bars, key=lambda job: [job.startswith(start) for start in CHARTED].index(True))
figure = Figure(figsize=(8, 0.27 * len(jobs) + 0.8), layout="constrained")
ax = figure.subplots()
colors = [f"C{[job.startswith(start) for start in CHARTED].index(True)}" for job in jobs]
ax.bar_label(ax.barh(jobs, [bars[job] for job in jobs], color=colors), fmt="%.1f", padding=2)
ax.axvline(1, color="black", linewidth=0.8)
ax.set(xlabel="times as fast as the fastest peer", ylim=(len(jobs) - 0.4, -0.6))
ax.spines[["top", "right"]].set_visible(False)
figure.savefig(sys.argv[2], dpi=100)
