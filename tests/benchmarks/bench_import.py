import os
import subprocess
import sys
import tempfile

from tests.benchmarks.harness import Job


def jobs():
    """The difference of the two is what broompy adds. Bytecode is cached, as after an install."""
    with tempfile.TemporaryDirectory() as cache:
        env = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": cache}

        def importing(modules):
            return lambda: subprocess.run(
                [sys.executable, "-c", f"import {modules}"], check=True, env=env
            )

        yield Job(
            "start Python and import broompy",
            importing("pandas, broompy"),
            {"pandas alone": importing("pandas")},
            0,
        )


def wide_jobs():
    return []
