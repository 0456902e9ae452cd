"""The ZINC molecules' address, checksums and credit. Imports nothing heavy."""

from workflow_lib.data.sources import RemoteFile, Source

_MOSES = "https://media.githubusercontent.com/media/molecularsets/moses/master/data/dataset_v1.csv"
SAMPLE = 10_000  # molecules of the MOSES test split

ZINC = Source(
    title="10,000 ZINC molecules, drawn from the MOSES test split",
    credit="ZINC: Sterling and Irwin 2015, through MOSES (Polykovskiy et al., MIT licence)",
    files={
        "sample": RemoteFile(
            name="moses_test_10k.csv.gz", url=_MOSES, md5="6c1b709a2ff8c9e38b0c6460a8c16395"
        )
    },
    archive=RemoteFile(name="dataset_v1.csv", url=_MOSES, md5="6bdb0d9526ddf5fdeb87d6aa541df213"),
)
