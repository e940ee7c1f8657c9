"""The vector index, in LanceDB. It holds a hash and a vector for each passage or word, and no text."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any, TypeVar

import filelock
import numpy as np

from fieldlift import redact
from fieldlift.errors import FieldliftError
from fieldlift.flywheel.encoders import Encoder, EncoderError, Notice, Vectors
from fieldlift.ingest import Progress
from fieldlift.session import stable_key
from fieldlift.store import Store, lessons, ref
from fieldlift.store.database import batches

T = TypeVar("T")

NOT_READY = "The search index is being built. Try again in a moment."

_BATCH = 256  # passages; an interrupted build loses no more
_READ_BATCH = 4096
_PROBE = "A sentence that shows whether the encoder is still the same."
_SAME = 0.999


class Index:
    """Every use holds a lock between processes. A reader waits `patience` seconds for it, or -1 for ever."""

    def __init__(
        self, store: Store, encoder: Encoder, notice: Notice, progress: Progress, patience: float
    ) -> None:
        self.encoder = encoder
        self._store, self._notice, self._progress, self._patience = store, notice, progress, patience
        self._folder = lessons.index_folder(store)

    def update(self, passages: Iterable[str], era: str | None) -> None:
        """Makes the index hold just these passages, which were read from the store in this era."""
        wanted = {ref(passage): passage for passage in (_PROBE, *passages)}
        try:
            self._locked(0, lambda: self._mend(wanted, era))
        except BusyError:
            self._notice("Waiting for another fieldlift, which is using the search index.")
            self._locked(-1, lambda: self._mend(wanted, era))

    def cosines(self, query: str, passages: Sequence[str]) -> Vectors:
        """Each passage's cosine with the query, or 0 if it is not indexed yet."""
        vector = self.encoder.encode([query])[0]

        def search() -> Any:
            table = self._table()
            # Every row, exactly: at this size a scan is quick, and filters then lose nothing.
            found = table.search(vector).distance_type("dot").limit(table.count_rows())
            return found.select(["id", "_distance"]).to_arrow()

        rows = self._locked(self._patience, search)
        distances = dict(zip(rows["id"].to_pylist(), rows["_distance"].to_pylist(), strict=True))
        return np.array([1 - distances.get(ref(passage), 1) for passage in passages], dtype=np.float32)

    def vectors(self, passages: Sequence[str]) -> Vectors:
        """Each passage's vector, or zeros if it is not indexed yet."""
        ids = [ref(passage) for passage in passages]
        wanted = set(ids)

        def read() -> Vectors:
            table = self._table()
            found: dict[int, Vectors] = {}
            for batch in table.search().limit(None).to_batches(_READ_BATCH):
                rows = batch.filter([id in wanted for id in batch["id"].to_pylist()])
                vectors = rows["vector"].to_numpy(zero_copy_only=False)
                found.update(zip(rows["id"].to_pylist(), vectors, strict=True))
            absent = np.zeros(table.schema.field("vector").type.list_size)
            return np.array([found.get(id, absent) for id in ids], dtype=np.float32)

        return self._locked(self._patience, read)

    def _locked(self, patience: float, work: Callable[[], T]) -> T:
        try:
            with lessons.index_lock(self._store, patience):
                return work()
        except filelock.Timeout:
            raise BusyError(NOT_READY) from None
        except FieldliftError:
            raise
        except Exception as error:  # Lance raises built-in errors of many kinds
            raise EncoderError(
                f"The search index cannot be used: {str(error)[:160]}. "
                f"Check the free disk space, and the permissions of {self._folder}."
            ) from None

    def _mend(self, wanted: Mapping[int, str], era: str | None) -> None:
        probe = self.encoder.encode([_PROBE])
        try:
            held = self._held(probe)
        except Exception:
            held = None
        if held is None:
            if any(self._folder.glob(f"{lessons.TABLES}*")):
                self._notice("The search index is damaged, or from another encoder, so it is built again.")
            lessons.clear(self._folder)
            self._folder.mkdir(mode=0o700, exist_ok=True)
            self._connect().create_table(self._name(), _rows([ref(_PROBE)], probe))
            held = {ref(_PROBE)}
        table = self._table()
        missing = [id for id in wanted if id not in held]
        for number, batch in enumerate(batches(missing, _BATCH)):
            # A `forget` waits for the lock, and what it removed must not come back after it.
            if self._store.setting(lessons.ERA) != era:
                raise EncoderError("Sessions were forgotten while the index was being built. Try again.")
            self._progress("Indexing lessons", number * _BATCH, len(missing))
            table.add(_rows(batch, self.encoder.encode([wanted[id] for id in batch])))
        for batch in batches(held - wanted.keys(), 1000):
            table.delete(f"id IN ({', '.join(map(str, batch))})")
        if held != wanted.keys():
            table.optimize(cleanup_older_than=timedelta(seconds=1), delete_unverified=True)

    def _held(self, probe: Vectors) -> set[int] | None:
        """The ids, if the whole index can be read and its encoder answered as this one does."""
        rows = self._table().to_arrow()
        ids = rows["id"].to_pylist()
        was = np.array(rows["vector"][ids.index(ref(_PROBE))].as_py())
        return set(ids) if was @ probe[0] > _SAME else None

    def _name(self) -> str:
        era = self._store.setting(lessons.ERA)
        return lessons.TABLES + stable_key(self.encoder.identity, redact.version(), era)

    def _connect(self) -> Any:
        os.environ.setdefault("LANCEDB_LOG", "off")  # its Rust side would print what is mended here anyway
        import lancedb

        return lancedb.connect(self._folder)

    def _table(self) -> Any:
        if not self._folder.is_dir():  # connecting would make it, readable by all
            raise FileNotFoundError("it has been removed")
        return self._connect().open_table(self._name())


class BusyError(EncoderError):
    """Another process, or thread, is writing the index."""


def _rows(ids: Sequence[int], vectors: Vectors) -> Any:
    import pyarrow as pa  # type: ignore[import-untyped]

    column = pa.FixedSizeListArray.from_arrays(pa.array(vectors.ravel()), vectors.shape[1])
    return pa.table({"id": pa.array(ids, pa.int64()), "vector": column})
