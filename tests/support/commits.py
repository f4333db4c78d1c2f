"""Another commit of this project, run with the packages that are installed now."""

import io
import subprocess
import tarfile

from tests.support.server import CHECKOUT

RELEASED = "58cc73c"


def variables_for(commit, folder):
    """Unpacks the commit there. With these variables, `Server` and `run` use its code."""
    archive = subprocess.check_output(["git", "archive", commit], cwd=CHECKOUT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    # PYTHONSAFEPATH keeps the working directory, which is this checkout, off the path.
    return {"PYTHONPATH": folder, "PYTHONSAFEPATH": 1}
