"""Run clang-tidy once on each C++ file, with the flags of the highest SIMD level that was built."""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

entries = json.loads((Path(sys.argv[1]) / "compile_commands.json").read_text())
commands = {entry["file"]: entry for entry in sorted(entries, key=lambda entry: entry["output"])}
with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
    (Path(folder) / "compile_commands.json").write_text(json.dumps(list(commands.values())))
    # The build judges compiler warnings. Clang would add some about GCC's own headers.
    tidy = ["clang-tidy", "--quiet", "--extra-arg=-w", "-p", folder]
    runs = pool.map(
        lambda file: subprocess.run([*tidy, file], capture_output=True, text=True), commands
    )
    failures = [run.stdout + run.stderr for run in runs if run.returncode]
print(*failures, f"clang-tidy: {len(failures)} of {len(commands)} files have findings", sep="\n")
sys.exit(bool(failures))
