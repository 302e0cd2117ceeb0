"""Quick fits of ``CountVectorizer`` and ``TfidfVectorizer``: each document is split into words once for all folds.

A fold's vocabulary is still made from its training documents alone.
"""

from __future__ import annotations

import itertools
import re
import threading
from array import array
from collections import defaultdict
from typing import Any

import numpy as np
from scipy import sparse

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.shortcuts.fits.shared import Shared
from daskresample.shortcuts.grouping import key_of

_ANALYSIS = (
    *("encoding", "decode_error", "strip_accents", "lowercase", "preprocessor"),
    *("tokenizer", "stop_words", "token_pattern", "ngram_range", "analyzer"),
)


class _Corpus:
    """The documents seen so far, each as the numbers of its words in turn."""

    def __init__(self) -> None:
        self._numbers: defaultdict[Any, int] = defaultdict(itertools.count().__next__)
        self._rows: dict[str, int] = {}
        self._tokens, self._ends = np.zeros(0, np.int32), np.zeros(1, np.int64)
        self._words, self._alphabetical = np.zeros(0, object), np.zeros(0, np.intp)
        self._lock = threading.Lock()

    def read(self, documents: list[str], analyse: Any) -> tuple[Array, Array, Array]:
        """The numbers of these documents' words, where each document starts among them, and the word of each number."""
        with self._lock:
            if new := [document for document in dict.fromkeys(documents) if document not in self._rows]:
                number = self._numbers.__getitem__
                lines = [array("i", map(number, analyse(document))) for document in new]
                self._rows.update(zip(new, itertools.count(len(self._rows))))
                self._tokens = np.append(self._tokens, np.frombuffer(b"".join(lines), np.intc))
                self._ends = np.append(self._ends, self._ends[-1] + np.cumsum(list(map(len, lines))))
                self._words = np.fromiter(self._numbers, object)
            rows = np.fromiter(map(self._rows.__getitem__, documents), np.intp)
            sizes = self._ends[rows + 1] - self._ends[rows]
            starts = np.append(0, np.cumsum(sizes))
            return (
                self._tokens[np.arange(starts[-1]) + np.repeat(self._ends[rows] - starts[:-1], sizes)],
                starts,
                self._words,
            )

    def alphabetical(self) -> Array:
        """The numbers of the words, in the words' order."""
        with self._lock:
            if len(known := self._alphabetical) < len(self._words):
                numbers = [*known.tolist(), *range(len(known), len(self._words))]
                self._alphabetical = np.array(sorted(numbers, key=self._words.tolist().__getitem__))
            return self._alphabetical


def _tokenizer(model: Any, shared: Shared) -> Any:
    """The default pattern is quicker without its word boundaries, and finds the same words."""
    if model.tokenizer is not None or model.token_pattern != r"(?u)\b\w\w+\b":
        raise Decline("the words are the user's own")
    return re.compile(r"\w\w+").findall


def _analyser(model: Any) -> Any:
    """The library's. For single words of plain text, its layers of calls cost as much as the splitting."""
    analyse = model.build_analyzer()
    plain = model.analyzer == "word" and tuple(model.ngram_range) == (1, 1) and model.lowercase
    if not plain or any(each is not None for each in (model.stop_words, model.preprocessor, model.strip_accents)):
        return analyse
    split = model.build_tokenizer()
    return lambda document: split(document.lower())


def _count(model: Any, shared: Shared, raw_documents: Any, fixed_vocab: bool) -> tuple[Any, Any]:
    if not hasattr(raw_documents, "__len__"):
        raise Decline("the documents can be read only once")
    documents = raw_documents.tolist() if hasattr(raw_documents, "tolist") else list(raw_documents)
    if set(map(type, documents)) != {str}:
        raise Decline("the documents are not all text")
    corpus = shared.call.get(tuple(key_of(getattr(model, name)) for name in _ANALYSIS), _Corpus)
    tokens, starts, words = corpus.read(documents, _analyser(model))
    if not 0 < len(tokens) < 2**31:
        raise Decline("there are no words, or too many")
    if fixed_vocab:
        present, places = np.flatnonzero(np.bincount(tokens)), np.empty(len(words), np.int32)
        places[present] = np.fromiter(map(model.vocabulary_.get, words[present], itertools.repeat(-1)), np.int32)
        columns = places[tokens]
        starts = np.append(0, np.cumsum(columns >= 0))[starts]
        return model.vocabulary_, _counts(columns[columns >= 0], starts, len(model.vocabulary_), model.dtype)
    # The library numbers words as they first appear, and keeps each row in that order, which decides how sums round.
    first = np.full(len(words), len(tokens))
    np.minimum.at(first, tokens, np.arange(len(tokens)))
    seen, ordered = tokens[np.sort(first[first < len(tokens)])], corpus.alphabetical()
    by_appearance, by_alphabet = np.full((2, len(ordered)), -1, np.int32)
    by_appearance[seen] = np.arange(len(seen))
    by_alphabet[ordered[by_appearance[ordered] >= 0]] = np.arange(len(seen))
    X = _counts(by_appearance[tokens], starts, len(seen), model.dtype)
    X.indices = by_alphabet[seen][X.indices]
    X.has_canonical_format = X.has_sorted_indices = False
    model._alphabetical = dict(zip(words[seen].tolist(), by_alphabet[seen].tolist(), strict=True))
    return model._alphabetical, X


def _counts(columns: Array, starts: Array, width: int, dtype: Any) -> Any:
    parts = np.ones(len(columns), np.int32), columns, starts.astype(np.int32)
    X = sparse.csr_matrix(parts, shape=(len(starts) - 1, width))
    X.sum_duplicates()
    X.data = X.data.astype(dtype)
    return X


def _sort(model: Any, shared: Shared, X: Any, vocabulary: Any) -> Any:
    if vars(model).pop("_alphabetical", None) is not vocabulary:
        raise Decline("the library counted these words")
    if type(next(iter(vocabulary.values()))) is not int:  # Dropping words left NumPy's integers, which JSON refuses.
        vocabulary.update({word: int(column) for word, column in vocabulary.items()})
    return X


def _limit(model: Any, shared: Shared, X: Any, vocabulary: Any, high: Any, low: Any, limit: Any) -> Any:
    if high < X.shape[0] or low > 1 or limit is not None:
        raise Decline("some words may go")
    return X


WORDS = {"build_tokenizer": _tokenizer, "_count_vocab": _count, "_sort_features": _sort, "_limit_features": _limit}
