"""Distil word vectors from a sentence encoder: `python -m training.distil`.

Needs `sentence-transformers` and a download, and is run only to change the vectors. It reads no turn and
no label: the words come from two public tokenizers, so the vectors leak nothing between folds.
"""

import json
import re
from zlib import crc32

import numpy as np

from fieldlift.signals.feedback.vectors import VECTORS
from fieldlift.signals.feedback.voice import fold

TEACHER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ENGLISH = "FacebookAI/roberta-base"  # only for its word list, which has the words of programming
LATIN_WORDS, CJK_WORDS = 12_000, 9_000
DIMENSIONS = 128
STEP = 0.5  # in standard deviations; a coarse step is what lets the file compress

_ENGLISH = re.compile("Ġ[a-z]+")
_LATIN = re.compile("▁[a-zà-ÿ]+")
_CJK = re.compile("[\u3040-\u30ff\u3400-\u9fff]{1,2}")
# Folding drops the apostrophe that the teacher needs in order to know these.
_CONTRACTIONS = (
    "don't doesn't didn't isn't aren't wasn't weren't can't won't couldn't shouldn't wouldn't hasn't haven't "
    "I'm I've I'd you're you've we've they're that's what's there's let's here's"
)


def vocabulary(teacher_pieces: list[str], english_pieces: list[str]) -> dict[str, str]:
    """The spelling to show the teacher for each folded word. Both lists come commonest first."""
    english = [piece[1:] for piece in english_pieces if _ENGLISH.fullmatch(piece)]
    latin = [piece[1:] for piece in teacher_pieces if _LATIN.fullmatch(piece)]
    cjk = [piece for piece in teacher_pieces if _CJK.fullmatch(piece)]
    words: dict[str, str] = {}
    for word in (
        *_CONTRACTIONS.split(),
        *".,?!0123456789",
        *english,
        *latin[:LATIN_WORDS],
        *cjk[:CJK_WORDS],
    ):
        words.setdefault(fold(word), word)
    return words


def shrink(vectors: np.ndarray) -> np.ndarray:
    """The main components, half whitened, in whole steps."""
    centred = vectors - vectors.mean(0)
    _, strengths, axes = np.linalg.svd(centred, full_matrices=False)
    reduced = centred @ axes[:DIMENSIONS].T / np.sqrt(strengths[:DIMENSIONS])
    return np.round(reduced / reduced.std() / STEP).astype(np.int8)


def main() -> None:
    from sentence_transformers import SentenceTransformer
    from transformers import AutoTokenizer

    teacher = SentenceTransformer(TEACHER, device="cpu")
    scored = json.loads(teacher.tokenizer.backend_tokenizer.to_str())["model"]["vocab"]
    english = AutoTokenizer.from_pretrained(ENGLISH).get_vocab()
    words = vocabulary(
        [piece for piece, _ in sorted(scored, key=lambda entry: -entry[1])], sorted(english, key=english.get)
    )
    keys = np.array([crc32(word.encode()) for word in words], np.uint32)
    table = shrink(teacher.encode(list(words.values()), batch_size=256))
    np.savez(VECTORS, keys=keys, table=table, step=STEP)  # not compressed, since every worker loads it


if __name__ == "__main__":
    main()
