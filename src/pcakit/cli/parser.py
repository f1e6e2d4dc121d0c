"""The commands and their options."""

import argparse
import glob
import unicodedata
from pathlib import Path

from pcakit import __version__
from pcakit.formats.options import FLATTEN
from pcakit.model import limits
from pcakit.solvers.plan import SOLVERS
from pcakit.stats import rotation
from pcakit.steps.gaps import MISSING

PLOTS = ("scree", "scores", "biplot", "circle", "loadings", "images", "outliers")

_TABLE = ".csv, .tsv, .npy, .parquet, .xlsx, .h5 or .mat"
_EXAMPLES = """examples:
  pcakit data.csv --scale --report report.html
  pcakit traces.mat -k 90% --scores scores.csv --model model.npz
  pcakit transform model.npz more.mat --scores more.csv

"pcakit FILE" means "pcakit fit FILE". "pcakit fit --help" lists its options."""


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "pcakit",
        description="Principal component analysis.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawTextHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"pcakit {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str, model: bool = False) -> argparse.ArgumentParser:
        own = commands.add_parser(name, help=purpose, description=f"{purpose.capitalize()}.", allow_abbrev=False)
        own.usage = f"pcakit {name}{' MODEL' * model} FILE... [options]"
        if model:
            own.add_argument("model", type=Path, metavar="MODEL", help="a file saved with --model")
        own.add_argument("files", nargs="+", metavar="FILE", help="several are stacked by rows; - is standard input")
        return own

    fit = command("fit", "find the principal components of a file")
    _add_analysis(fit)
    _add_fit_options(fit)
    transform = command("transform", "score new rows with a saved model", model=True)
    transform.add_argument("--scores", "-o", dest="output", type=Path, metavar="OUT", help=_TABLE)
    reconstruct = command("reconstruct", "rebuild rows from a saved model's components", model=True)
    reconstruct.add_argument("-o", "--output", type=Path, metavar="OUT", required=True, help=_TABLE)
    check = command("check", "find outlying rows, by a saved model", model=True)
    check.add_argument("--confidence", type=_share, default=0.95, help="of each limit (default 0.95)")
    check.add_argument("--training", action="store_true", help="these are the rows that were fitted")
    check.add_argument("--weights", metavar="COLUMN", help="with --training, those of the fit")
    check.add_argument("-o", "--output", type=Path, metavar="OUT", help=f"every row's T2 and Q: {_TABLE}")
    check.add_argument("--plot", type=Path, metavar="OUT", help="T2 against Q: .png, .svg or .pdf")
    command("inspect", "show what is in a file and how it would be read")
    _add_analysis(command("choose", "show how many components each rule keeps"), count=False)
    impute = command("impute", "fill a file's gaps")
    impute.add_argument("-k", type=_count, metavar="K", help="the components that fill them (default: kaiser)")
    impute.add_argument("--scale", action="store_true", help="give the columns equal say")
    impute.add_argument("-o", "--output", type=Path, metavar="OUT", required=True, help=_TABLE)
    for own in commands.choices.values():
        _add_reading(own)

    if arguments and arguments[0] not in (*commands.choices, "-h", "--help", "--version"):
        arguments = ["fit", *arguments]
    if not arguments:
        parser.exit(2, parser.format_help())
    if arguments[0] not in commands.choices:
        parser.parse_args(arguments)
    options = commands.choices[arguments[0]].parse_intermixed_args(
        arguments[1:], argparse.Namespace(command=arguments[0])
    )
    options.files = [path for pattern in options.files for path in _expanded(pattern)]
    return options


def _add_analysis(parser: argparse.ArgumentParser, count: bool = True) -> None:
    add = parser.add_argument_group("analysis").add_argument
    if count:
        add("-k", "--components", dest="k", type=_count, help="10, 0.9, 90%%, kaiser, parallel, gavish-donoho or mle")
    add("--scale", action="store_true", help="divide each column by its standard deviation")
    add("--no-center", dest="center", action="store_false", help="do not subtract the means")
    add("--missing", choices=MISSING, default="error", help="what to do with gaps")
    add("--weights", metavar="COLUMN", help="of the rows")
    add("--column-weights", type=_numbers, metavar="W,W,...", help="one for each column")
    add("--class-means", metavar="COLUMN|FILE", help="take the axes from the means of these classes")
    add(
        "--robust",
        action=argparse.BooleanOptionalAction,
        help="leave out grossly outlying rows, as --limits does",
    )
    add("--solver", choices=("auto", *SOLVERS), default="auto")
    add("--tol", type=float, help="a relative error to accept, for speed")
    add("--seed", type=int, default=0, help="for the Krylov start, parallel analysis and cross-validation")
    add("--device", help="cuda sends the data through the GPU")


def _add_fit_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("further results").add_argument
    add("--whiten", action="store_true", help="give the scores variance 1")
    add("--limits", action="store_const", const=True, default=False, help="keep limits for `check` in the model")
    add("--limits-method", dest="limits", choices=limits.METHODS, default=False, help="the same, by a named method")
    add("--rotate", choices=rotation.METHODS, help="--scores and --loadings are then the rotated ones")
    add("--describe", action="store_true", help="show each component's leading variables")
    add("--supplementary", metavar="COLUMNS", help="relate these to the components without fitting them")
    add("--supplementary-rows", metavar="ROWS", help="place these on the components without fitting them")
    add = parser.add_argument_group("output (the extension gives the format)").add_argument
    add("--scores", type=Path, metavar="OUT", help=_TABLE)
    add("--loadings", type=Path, metavar="OUT", help="each axis times its standard deviation; as --scores")
    add("--model", type=Path, metavar="OUT.npz", help="for transform, reconstruct and check")
    add("-o", "--output", type=Path, metavar="OUT", help="all results in one .xlsx or .mat")
    add("--report", type=Path, metavar="OUT.html", help="one page with the figures")
    add(
        "--plot",
        nargs=2,
        action="append",
        default=[],
        metavar=("KIND", "OUT"),
        help=f"{', '.join(PLOTS)}; .png, .svg or .pdf",
    )
    add("--color", metavar="COLUMN", help="colour the rows by this")
    add("--image-shape", type=_shape, metavar="HxW", help="the rows are images of this size")
    add(
        "--image-order", choices=("C", "F"), help="pixels run along rows (C), or down columns (F, the default for .mat)"
    )


def _add_reading(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading (COLUMNS are names or 1-based ranges, such as mass,3-11)").add_argument
    add("--variable", metavar="NAME", help="MATLAB variable, HDF5 dataset or sheet")
    add("--columns", metavar="COLUMNS", help="analyse only these")
    add("--exclude", metavar="COLUMNS", help="leave these out")
    add("--labels", metavar="COLUMNS", help="keep these beside the rows, unanalysed")
    add("--rows", metavar="ROWS", help="only these, by number or by label, such as 1-50")
    add("--transpose", action="store_true", help="the observations are in columns")
    add("--flatten", choices=FLATTEN, help="for three axes: images first, or spectra along the last")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row names the columns")
    add("--no-footer", dest="footer", action="store_false", help="closing totals are data")
    add("--skip", type=int, default=0, metavar="N", help="ignore the first N lines")
    add("--separator", metavar="CHARACTER", help="or tab, or space")
    add("--decimal", type=_narrow, choices=(".", ","), metavar="MARK", help="a point or a comma")
    add("--encoding", metavar="NAME", help="such as gbk or cp1252")
    add = parser.add_argument_group("running").add_argument
    add("--memory", metavar="SIZE", help="a budget, such as 2GB")
    add("--scheduler", metavar="ADDRESS", help="the workers of this Dask scheduler read the files")
    add("--json", action="store_true", help="print one JSON object in place of the summary")


def _narrow(text: str) -> str:
    """With the full-width digits and signs of a Chinese or Japanese keyboard as the plain ones."""
    return unicodedata.normalize("NFKC", text)


def _count(text: str) -> int | float | str:
    """A count or a share as a number; a rule or a percentage as it is."""
    text = _narrow(text)
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return text


def _share(text: str) -> float:
    text = _narrow(text)
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


def _numbers(text: str) -> list[float]:
    return [float(number) for number in _narrow(text).split(",")]


def _shape(text: str) -> tuple[int, ...]:
    return tuple(int(size) for size in _narrow(text).lower().replace(",", "x").replace("×", "x").split("x"))


def _expanded(pattern: str) -> list[Path]:
    """Windows shells leave wildcards to the program."""
    wild = ("*" in pattern or "?" in pattern) and not Path(pattern).exists()
    # A bracket is more often part of a folder's name than a pattern.
    spellings = (pattern.replace("[", "[[]"), pattern) if wild else ()
    found = next(filter(None, map(glob.glob, spellings)), [pattern])
    return [Path(name) for name in sorted(found)]
