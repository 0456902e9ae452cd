"""Where the USPS digits come from. Imports nothing heavy."""

from workflow_lib.data.sources import RemoteFile, Source

_ADDRESS = "https://hastie.su.domains/ElemStatLearn/datasets"

USPS = Source(
    title="USPS handwritten digits, as distributed with The Elements of Statistical Learning",
    credit="USPS: Le Cun et al. 1990; Hull 1994",
    files={
        part: RemoteFile(name=f"zip.{part}.gz", url=f"{_ADDRESS}/zip.{part}.gz", md5=None)
        for part in ("train", "test")
    },
)
