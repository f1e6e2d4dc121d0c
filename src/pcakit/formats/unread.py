"""Formats that pcakit knows but does not read. Each is named, so that it is not parsed as text or called damaged."""

import re

from pcakit.errors import FileError
from pcakit.formats.container import OCTAVE_REMEDY, Probe

_CSV = "Export the table as CSV."
_NPY = "Load it in Python, and pass the array or save it with numpy.save."
_UNPACK = "Unpack it first."
#: An object or an array, or objects on lines below a title. One line of it above a table is a title itself.
_JSON = rb'(?!\{.*\}\s*\n[^\s{])\s*(\{\s*"|\[\s*[\[{]|\[[-+.\deE]+, ?[-\d])|(.*\n){1,5}(\{".*\n){3}'

#: A pattern for the first bytes, what the file is then, and how to convert it.
_SIGNATURES = (
    (rb"##fileformat=VCF|BCF\x02", "a VCF file of variants", "Make a table of allele counts with plink2 --export A."),
    (rb"(?i)(\s*%.*\n)*+\s*@relation\s", "an ARFF file", "Load it with scipy.io.arff.loadarff, and save it as CSV."),
    (rb"\$FL[23]@", "an SPSS file", _CSV),
    (rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\x00", "a Stata file", _CSV),
    (rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}", "a SAS file", _CSV),
    (rb"RD[ABX][23]\n|X\n\x00\x00\x00|A\n[23]\n\d{6}\n", "an R data file", "In R, save the table with write.csv."),
    (rb"CDF[\x01\x02\x05]", "a classic NetCDF file", "Convert it with nccopy -k nc4."),
    (rb"Octave-1-", "in Octave's own binary format", OCTAVE_REMEDY),
    (rb"##TITLE ?=(?s:.*)##JCAMP", "a JCAMP-DX spectrum", _CSV),
    (rb"FCS[23]\.\d {4}", "a flow cytometry (FCS) file", _CSV),
    (rb"TDSm", "a TDMS file", _CSV),
    (rb"SQLite format 3", "an SQLite database", _CSV),
    (rb"\xff{4}(?s:..)\x00\x00|ORC[\x00-\x08\x11]|Obj\x01", "an Arrow stream, ORC or Avro", "Save it as Parquet."),
    (rb'(?s:....)\x00{4}\{"', "a safetensors file", _NPY),
    (rb"\x80[\x02-\x05]", "a pickle, which pcakit never loads, since it can run code", _NPY),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\x00|MM\x00\*|P[25]\s+\d+\s+\d+\s+255\s", "an image", _NPY),
    (rb"RIFF(?s:....)WAVE", "a WAV recording", _NPY),
    (rb"%PDF-", "a PDF document", "Copy the table into a spreadsheet."),
    (_JSON, "JSON", "Save it as JSON lines of objects, or as CSV."),
    (rb"(?i)\s*<(html|!doctype|\?xml|table)", "HTML or XML", "Save it as .xlsx or CSV."),
    (rb"version https://git-lfs", "a Git LFS pointer, not the data", "Fetch the data with git lfs pull."),
    (rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar", "compressed or an archive", _UNPACK),
)
_BINARY_SUFFIXES = {".npy", ".npz", ".xlsx", ".ods", ".parquet", ".feather", ".h5", ".hdf5", ".h5ad"}


def refuse_unread(probe: Probe) -> None:
    """For a file that no format has claimed, before it is tried as text."""
    for pattern, kind, remedy in _SIGNATURES:
        if re.match(pattern, probe.start):
            raise FileError(f"It is {kind}. {remedy}")
    if any(member.endswith("/data.pkl") for member in probe.members):
        raise FileError(f"It is a PyTorch file, which pcakit never loads, since it can run code. {_NPY}")
    if probe.members:
        raise FileError(f"It is a zip archive, but not a workbook or NumPy's. {_UNPACK}")
    if probe.suffix in _BINARY_SUFFIXES:
        raise FileError(f"It is damaged, or not a {probe.suffix} file. If it is text, rename it.")
