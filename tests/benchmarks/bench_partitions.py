import subprocess
import sys
import tempfile

import dask.dataframe as dd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from dask_ml.linear_model import LinearRegression

import broompy as bp
from tests.benchmarks.frames import regression_frame
from tests.benchmarks.harness import Job

PREDICTORS = ["x0", "x1", "x2", "x3"]
FORMULA = "y ~ " + " + ".join(PREDICTORS)
ROWS_PER_FILE = 2_000_000


def write_files(folder, numbers):
    for number in numbers:
        frame = regression_frame(ROWS_PER_FILE, numeric=4, seed=number)
        pq.write_table(pa.table(frame[["y", "g", *PREDICTORS]]), f"{folder}/{number}.parquet")


def peak_resident_megabytes(folder):
    """Arrow's memory is invisible to tracemalloc, so a fresh process reports its own peak (Linux)."""
    code = f"import broompy, pyarrow.dataset as ds; broompy.lm({FORMULA!r}, ds.dataset({folder!r})).tidy(); print(open('/proc/self/status').read())"
    status = subprocess.check_output([sys.executable, "-c", code], text=True)
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def scan_job(name, folder, formula, columns, scans=2):
    """The floor allows the time of merely reading the columns `scans` times."""
    peers = {
        "pyarrow, scan only": lambda: sum(map(len, ds.dataset(folder).to_batches(columns=columns)))
    }
    return Job(name, lambda: bp.lm(formula, ds.dataset(folder)).tidy(), peers, 1 / scans)


def parquet_job(folder, files):
    name = f"lm and tidy, Parquet, {files * ROWS_PER_FILE:,} rows (whole process {peak_resident_megabytes(folder):.0f} MB)"
    return scan_job(name, folder, FORMULA, ["y", *PREDICTORS])


def jobs():
    with tempfile.TemporaryDirectory() as folder:
        write_files(folder, range(5))
        yield parquet_job(folder, 5)
        yield scan_job(
            "The same with a factor",
            folder,
            "y ~ x0 + x1 + x2 + g",
            ["y", "g", *PREDICTORS[:3]],
            scans=3,
        )
    frame = dd.from_pandas(regression_frame(2_000_000, numeric=4), npartitions=8).persist()
    x, y = (
        frame[PREDICTORS].to_dask_array(lengths=True).persist(),
        frame.y.to_dask_array(lengths=True).persist(),
    )
    peers = {"dask-ml": lambda: LinearRegression().fit(x, y)}
    yield Job("lm and tidy, Dask, 2,000,000 rows", lambda: bp.lm(FORMULA, frame).tidy(), peers)


def wide_jobs():
    with tempfile.TemporaryDirectory() as folder:
        write_files(folder, range(50))
        yield parquet_job(folder, 50)
