"""The CUDA kernels beside cuBLAS and cuDNN, on shapes that nobody tuned them for.

The groups are 40 products and 20 convolutions drawn from models' dimensions, float32 by the
algorithm `split`, and ResNet-18 as a whole. With --sweep, many configurations of each shape are
timed instead, and the trials are kept for fitting a cost model. Arguments that this script does not
know go to `perftrack run` or `perftrack tune`.
"""

import argparse
import shutil
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

from scratch_repository import Scratch, scratch


def beside_the_vendor(repository: Scratch, flags: list[str]) -> bool:
    (document,), _ = repository.perftrack("run", "--baselines", "--quick", *flags)
    speeds = defaultdict(list)
    for result in document["results"]:
        name, metrics = result["name"], result.get("metrics", {})
        if result["status"] != "ok" or "vendor_time" not in metrics:
            print(f"{name}: {result['status']}, not compared. {result.get('message') or ''}")
            continue
        ours, vendor = metrics["time"]["value"], metrics["vendor_time"]["value"]
        speeds[name.split("/")[0]].append(vendor / ours)
        print(f"{name}: {1e6 * ours:.1f} µs beside {1e6 * vendor:.1f} µs, {vendor / ours:.2f}×")
    for group, own in speeds.items():
        print(f"{group}: geomean {geometric_mean(own):.2f}× of {len(own)}, least {min(own):.2f}×")
    return sum(map(len, speeds.values())) == len(document["results"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sweep", type=Path, metavar="FOLDER", help="for the trials")
    args, flags = parser.parse_known_args()
    with scratch("shapes") as repository:
        repository.edit("drawing.py", "SEED = 0", f"SEED = {args.seed}")
        repository.commit("Draw the shapes")
        if not args.sweep:
            return int(not beside_the_vendor(repository, flags))
        # The winners go elsewhere than the library's table, so that the shapes stay untuned.
        repository.run("tune", "--output", str(repository.root.parent / "winners"), *flags)
        shutil.copytree(repository.root / ".perftrack", args.sweep, dirs_exist_ok=True)
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
