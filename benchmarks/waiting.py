"""Seconds from starting Python to a finished horse fit, with empty caches and then with warm ones."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
COMMAND = "fit --locus ASIP --ne 3000 --generation-time 8 --time-unit years_bp "
COMMAND += "--start new-mutation --overwrite --out"


def seconds(arguments: list[str], caches: str) -> float:
    environment = os.environ | {"NUMBA_CACHE_DIR": caches, "PYTENSOR_FLAGS": f"base_compiledir={caches}"}
    started = time.perf_counter()
    subprocess.run(arguments, env=environment, check=True, capture_output=True)
    return time.perf_counter() - started


def main() -> None:
    [model] = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)
    program, horses = Path(sys.executable).with_name("pymc-wf"), ROOT / "pymc_wf" / "data" / "horses.csv"
    print("\n| run | first, s | later, s |\n|---|--:|--:|")
    for label in ("the README's model", "`pymc-wf fit`"):
        with tempfile.TemporaryDirectory() as folder:
            command = [str(program), *COMMAND.split(), f"{folder}/out", str(horses)]
            arguments = command if "fit" in label else [sys.executable, "-c", model]
            first, *later = (seconds(arguments, folder) for _ in range(3))
        print(f"| {label} | {first:.0f} | {min(later):.1f} |", flush=True)


if __name__ == "__main__":
    main()
