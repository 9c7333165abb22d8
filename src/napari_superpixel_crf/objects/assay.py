"""What to make of the objects once they are found."""

from typing import Any

from pydantic import BaseModel


class Assay(BaseModel, frozen=True):
    """How objects are filtered, classified and related. It is saved with a model and with a project."""

    def to_record(self) -> dict[str, Any]:
        """As content for a saved file."""
        return {}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Assay":
        """Undo `to_record`."""
        return cls()
