"""Fetch one file of a public data set; a wrong checksum is an error."""

from pathlib import Path

import pooch

from workflow_lib.data.sources import DOWNLOADED, RemoteFile


def main(out: Path, file: RemoteFile) -> None:
    pooch.retrieve(file.url, file.md5 and f"md5:{file.md5}", DOWNLOADED, out, progressbar=True)
