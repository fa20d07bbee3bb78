"""How `fewview render` scales with nodes and with meshes.

python benchmarks/render_scaling.py DATA [nodes|meshes ...] [--size 224]

DATA holds the unpacked modelnet10. The nodes are those of the tests: `ray start` processes on loopback.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from common import loopback_cluster, run_measured, spread


def nodes(meshes: Path, size: int, scratch: Path) -> None:
    """Start-up is the time of the same command on eight meshes, and is taken off."""
    few = scratch / "few"
    few.mkdir()
    for file in spread(meshes, "*.off", 8):
        (few / file.name).symlink_to(file.resolve())

    def seconds(source: Path) -> float:
        store, start = tempfile.mkdtemp(dir=scratch), time.perf_counter()
        result = cluster.run("render", source, store, "--size", size, "--address", cluster.address)
        if result.exit_code:
            raise SystemExit(result.stderr)
        return time.perf_counter() - start

    work = []
    with loopback_cluster() as cluster:
        for count in (1, 2):
            cluster.add_node()
            cluster.wait_for_nodes()
            seconds(few)  # the first job also starts Ray Data's own actors
            whole, start_up = seconds(meshes.resolve()), seconds(few)
            print(f"{count} one-CPU nodes: {whole:.1f} s, of which start-up {start_up:.1f} s")
            work.append(whole - start_up)
    print(f"Two nodes against one: {work[0] / work[1]:.2f}x (target 1.8x)")


def more_meshes(meshes: Path, size: int, scratch: Path) -> None:
    """The large source holds ten links to each mesh."""
    many = scratch / "many"
    for file in meshes.rglob("*.off"):
        for copy in range(10):
            link = many / file.relative_to(meshes).with_stem(f"{file.stem}_{copy}")
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(file.resolve())
    render = [sys.executable, "-m", "fewview", "render", "--size", size]
    seconds, peak = run_measured([*render, meshes, scratch / "once"])
    more_seconds, more_peak = run_measured([*render, many, scratch / "tenfold"])
    print(f"Time: {more_seconds:.1f} s against {seconds:.1f} s, {more_seconds / seconds:.1f}x (at most 11x)")
    print(
        f"Peak: {more_peak / 1e9:.2f} GB against {peak / 1e9:.2f} GB, {more_peak / peak:.2f}x (at most 1.3x)"
    )


if __name__ == "__main__":
    parts = {"nodes": nodes, "meshes": more_meshes}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--size", type=int, default=224)
    arguments = parser.parse_args()
    for part in arguments.parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[part](arguments.data / "modelnet10", arguments.size, Path(folder))
