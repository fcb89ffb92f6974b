import html
import io
import re
import shlex
import zipfile
from pathlib import Path

import numpy as np
from hypothesis import strategies as st

from cutline.io.datasets.dataset import read_dataset
from cutline.io.options import ReadOptions
from cutline.io.sources.base import FileSource

ROOT = Path(__file__).parents[2]
CLINIC, FRAUD, CANCER, ACCURACY_TRAP = (
    ROOT / "data" / f"{name}.csv" for name in ("clinic", "fraud", "breast_cancer", "accuracy_trap")
)


def load_csv(content, **read_options):
    data = content.encode() if isinstance(content, str) else content
    return read_dataset(FileSource("test.csv", data), ReadOptions(**read_options))


def write_to_bytes(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def build_zip(**members):
    def write_archive(buffer):
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)

    return write_to_bytes(write_archive)


def edit_zip_member(archive, target_name, transform):
    with zipfile.ZipFile(io.BytesIO(archive)) as source:
        return build_zip(
            **{
                member_name: transform(source.read(member_name))
                if member_name == target_name
                else source.read(member_name)
                for member_name in source.namelist()
            }
        )


def get_used_rows(dataset):
    """Return the (score, class code) pairs of the rows of `dataset` that were not excluded, in row order."""
    is_used = dataset.class_codes >= 0
    return list(zip(dataset.scores[is_used].tolist(), dataset.class_codes[is_used].tolist(), strict=True))


def sample_binormal(size, seed=0, separation=1.0, prevalence=0.3):
    rng = np.random.default_rng(seed)
    y_true = rng.random(size) < prevalence
    return y_true, rng.normal(size=size) + separation * y_true


def format_scores_csv(y_true, scores):
    return "score,label\n" + "".join(
        f"{score!r},{int(label)}\n" for label, score in zip(y_true.tolist(), scores.tolist(), strict=True)
    )


def extract_command(report_html):
    return shlex.split(html.unescape(re.search(r'<pre id="command">(.*?)</pre>', report_html, re.DOTALL)[1]))


def get_confusion_counts(counts):
    return counts.tp, counts.fp, counts.fn, counts.tn


@st.composite
def draw_samples(draw):
    """Draw labels, scores with many ties, row counts, and a value for `lower_is_positive`."""
    score_strategy = st.integers(-6, 6).map(lambda n: n / 4) | st.floats(-1e6, 1e6, allow_subnormal=False)
    rows = draw(st.lists(st.tuples(st.booleans(), score_strategy, st.integers(0, 4)), max_size=25))
    rows += [(True, draw(score_strategy), 1), (False, draw(score_strategy), 2)]
    return *map(np.array, zip(*rows, strict=True)), draw(st.booleans())
