"""python -m bench [NAME...]: runs the benchmarks of this folder, and prints Markdown tables."""

import importlib
import sys
from pathlib import Path

folder = Path(__file__).parent
every = sorted(file.stem for file in folder.glob("[a-z]*.py") if "\ndef run(" in file.read_text())
for name in sys.argv[1:] or every:
    if name not in every:
        sys.exit(f"no benchmark '{name}'; choose from: {' '.join(every)}")
    print(f"\n## {name}\n", flush=True)
    importlib.import_module(f"bench.{name}").run()
