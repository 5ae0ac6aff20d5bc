"""The account of a reading: what was read, what was skipped, and why."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..models.records import InputError


class Report:
    """Counts records and skips. A bad record goes to `on_error`; without one it raises."""

    def __init__(self, on_error: Callable[[str], None] | None = None) -> None:
        self.on_error = on_error
        self.read: Counter[str] = Counter()
        self.skipped: Counter[str] = Counter()
        self.notices: Counter[str] = Counter()
        self.errors = 0
        self.where = ""

    def error(self, message: str) -> None:
        self.errors += 1
        if self.on_error is None:
            raise InputError(f"{self.where}: {message}") from None
        self.on_error(f"{self.where}: {message}")

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Report a fault in the record, or part of a record, that is read inside, and go on."""
        before = self.errors
        try:
            yield
        except InputError as error:
            if self.on_error is None and self.errors > before:
                raise
            self.error(str(error))
        except KeyError as error:
            self.error(f"the field {error} is missing")
        except (TypeError, ValueError, AttributeError, IndexError) as error:
            self.error(f"a field has the wrong shape for this format ({error})")

    def summary(self) -> str:
        parts = [f"read {_listed(self.read) or 'nothing'}"]
        if self.skipped:
            parts.append(f"skipped {_listed(self.skipped)}")
        if self.notices:
            parts.append(f"note: {_listed(self.notices)}")
        if self.errors:
            parts.append(f"{self.errors} error(s)")
        return "; ".join(parts)


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {what}" for what, count in counts.items())
