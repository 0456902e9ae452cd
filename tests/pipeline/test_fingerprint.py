"""A script's hash changes with the code that it reaches, and with nothing else."""

import pytest

from workflow_lib.pipeline.fingerprint import Fingerprints

FILES = {
    "scripts/job.py": "from workflow_lib import pack\n\ndef main():\n    return pack.used()\n",
    "lib/__init__.py": "",
    "lib/pack/__init__.py": "from workflow_lib.pack.a import used, unused\n",
    "lib/pack/a.py": (
        '"""Text."""\nimport numpy as np\nLIMIT = 1\nOTHER = 2\nTABLE = {}\nTABLE["k"] = 3\n'
        "def used():\n    from workflow_lib.b import Late as Alias\n    return Alias(LIMIT, np.pi)\n"
        "def unused():\n    return OTHER + 4\n"
    ),
    "lib/b.py": "class Base:\n    x = 5\nclass Late(Base):\n    y = 6\nclass Spare:\n    z = 7\n",
}


def fingerprint(folder, old="", new=""):
    assert any(old in text for text in FILES.values())
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text.replace(old, new))
    return Fingerprints({"job": folder / "scripts/job.py"}, folder / "lib").of("job")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("LIMIT = 1", "LIMIT = 9"),
        ('["k"] = 3', '["k"] = 9'),
        ("x = 5", "x = 9"),
        ("y = 6", "y = 9"),
        ("Late as", "Spare as"),
        ("import numpy", "import scipy"),
        ("import used, unused", "import unused as used"),
        ("return pack.used()", "return -pack.used()"),
    ],
)
def test_reached_code_counts(tmp_path, old, new):
    assert fingerprint(tmp_path) != fingerprint(tmp_path, old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("OTHER = 2", "OTHER = 9"),
        ("+ 4", "+ 9"),
        ("z = 7", "z = 9"),
        ("Text.", "More."),
        ("LIMIT = 1", "LIMIT=1  # one"),
    ],
)
def test_other_code_comments_and_docstrings_do_not(tmp_path, old, new):
    assert fingerprint(tmp_path) == fingerprint(tmp_path, old, new)


def test_imports_that_cannot_be_followed_are_refused(tmp_path):
    with pytest.raises(ValueError, match="absolute"):
        fingerprint(tmp_path, "workflow_lib.pack.a", ".a")
