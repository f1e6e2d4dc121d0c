"""`pcakit export`: a saved model as an ONNX file."""

import argparse
from pathlib import Path

from pcakit.cli.terminal import tell
from pcakit.formats.writers.output import check_outputs
from pcakit.messages import counted, printable
from pcakit.model.model import load


def add_export(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a file saved with --model")
    parser.add_argument("output", type=Path, metavar="OUT.onnx")
    parser.add_argument("--dtype", choices=("float32", "float64"), default="float32", help="of its rows and scores")


def export(options: argparse.Namespace) -> None:
    check_outputs([options.output], [options.model])
    model = load(options.model)
    model.export(options.output, dtype=options.dtype)
    tell(
        f"Wrote {printable(options.output)}, which turns rows of {counted(model.columns.width, 'number')} in "
        f"{options.dtype} into {counted(model.n_components, 'score')}."
    )
