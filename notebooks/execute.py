"""Run every notebook in this folder. With --store, keep the outputs in the files."""

import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

folder = Path(__file__).parent
for path in sorted(folder.glob("*.ipynb")):
    print(f"Running {path.name}", flush=True)
    notebook = nbformat.read(path, as_version=4)
    resources = {"metadata": {"path": folder}}
    NotebookClient(notebook, timeout=600, resources=resources, record_timing=False).execute()
    if "--store" in sys.argv:
        nbformat.write(notebook, path)
