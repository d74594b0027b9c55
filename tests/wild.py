"""The tally of public files that netc takes: `python -m tests.wild [FOLDER]`.

FOLDER holds `files.tar.xz`, with each file as OWNER+NAME/PATH, and `manifest.tsv`, with the columns
repository, path and kind. A net is taken if it lowers, without weights and from its repository's folder.
"""

import csv
import tarfile
import tempfile
import warnings
from argparse import ArgumentParser
from collections import Counter
from contextlib import chdir
from pathlib import Path

import netc
from netc.train.caffe.settings import Settings

KINDS = "deploy", "cfg", "solver", "training"


def refusal(folder, path, kind):
    """Why a file is not taken, or None."""
    with chdir(folder), warnings.catch_warnings(action="ignore"):
        try:
            Settings(path) if kind == "solver" else netc.load(path).lower(blank=True)
        except netc.Error as error:
            return error
    return None


def tally(corpus, kinds, matching):
    taken, seen = Counter(), Counter()
    with (
        (corpus / "manifest.tsv").open(encoding="utf-8") as manifest,
        tempfile.TemporaryDirectory() as unpacked,
    ):
        with tarfile.open(corpus / "files.tar.xz") as archive:
            archive.extractall(unpacked, filter="data")
        for row in csv.DictReader(manifest, delimiter="\t"):
            repository, path, kind = row["repository"], row["path"], row["kind"]
            if kind in kinds and matching in "\t".join(row.values()):
                error = refusal(Path(unpacked, repository.replace("/", "+")), path, kind)
                seen[kind] += 1
                taken[kind] += not error
                if error:
                    print(f"{repository}/{path}\n  {error.cause}\n  {error.remedy}".rstrip(), flush=True)
    groups = [[kind] for kind in seen] + [["deploy", "cfg"]] * (seen["deploy"] > 0 < seen["cfg"])
    for group in groups:
        good, count = (sum(counts[kind] for kind in group) for counts in (taken, seen))
        print(f"{' and '.join(group)}: {good} of {count} ({good / count:.1%})")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="?", type=Path, default=Path(__file__).parents[2] / "shared" / "wild")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS[:3])
    parser.add_argument("--matching", default="", help="only the rows of the manifest that hold this text")
    args = parser.parse_args()
    tally(args.corpus, args.kinds, args.matching)
